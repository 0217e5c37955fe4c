//go:build unix

package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"protect/protect/cred"
	"protect/protect/testkit/lab"
	"protect/protect/text"
)

func (s site) wantLogin(t *testing.T) {
	t.Helper()
	wantOutput(t, s.run(t, s.command("echo in")), "in")
}

func (s site) wantRefusal(t *testing.T, parts ...string) error {
	t.Helper()
	err := s.run(t, s.command("echo in")).Err
	wantError(t, err, parts...)
	if !errors.Is(err, ErrUnreachable) {
		t.Errorf("%v is not ErrUnreachable", err)
	}
	return err
}

func read(t testing.TB, path ...string) string {
	text, err := os.ReadFile(filepath.Join(path...))
	lab.Must(t, err)
	return string(text)
}

func sh(t testing.TB, text string, args ...string) {
	if out, err := exec.Command("sh", append([]string{"-c", text, "sh"}, args...)...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", text, err, out)
	}
}

func TestHostKeys(t *testing.T) {
	sshd := lab.StartSSHD(t)
	s, name := siteOf(sshd), fmt.Sprintf("[127.0.0.1]:%d ", sshd.Port)
	followHint := func(err error) {
		_, fix, _ := strings.Cut(text.OneLine(err), "run: ")
		sh(t, fix)
		s.wantLogin(t)
	}
	s.wantLogin(t) // only the ed25519 key is on file
	sh(t, `ssh-keygen -H -f "$1"`, s.KnownHosts)
	s.wantLogin(t)
	lab.Write(t, s.KnownHosts, "# ours\r\nold 1024 35 1234\r\n"+name+strings.TrimSpace(read(t, sshd.Dir, "host_ecdsa.pub"))+"\r\n", 0o600)
	s.wantLogin(t)

	lab.Write(t, s.KnownHosts, name+read(t, s.Key+".pub"), 0o600)
	followHint(s.wantRefusal(t, "host key has changed", s.KnownHosts+":1", "SHA256:"))
	lab.Write(t, s.KnownHosts, "other "+strings.TrimSpace(read(t, s.Key+".pub")), 0o600) // no final newline
	followHint(s.wantRefusal(t, "is not in "+s.KnownHosts))
	lab.Write(t, s.KnownHosts, read(t, s.KnownHosts)+"@revoked * "+read(t, sshd.Dir, "host_ed25519.pub"), 0o600)
	_ = s.wantRefusal(t, "revoked")

	t.Setenv("HOME", t.TempDir())
	s.KnownHosts = ""
	s.ConfigFile = lab.Write(t, filepath.Join(sshd.Dir, "lax"), "StrictHostKeyChecking no\nUserKnownHostsFile /dev/null", 0o600)
	followHint(s.wantRefusal(t, "is not in", ".ssh/known_hosts"))
}

func TestKeys(t *testing.T) {
	sshd := lab.StartSSHD(t)
	s, dir := siteOf(sshd), t.TempDir()
	rsa, locked, stranger := filepath.Join(dir, "rsa"), filepath.Join(dir, "locked"), filepath.Join(dir, "stranger")
	lab.Keygen(t, stranger, "ed25519", "")
	lab.Write(t, filepath.Join(sshd.Dir, "authorized_keys"), lab.Keygen(t, rsa, "rsa", "")+lab.Keygen(t, locked, "ed25519", "phrase"), 0o600)
	with := func(key string) site { s.Key = key; return s }

	with(rsa).wantLogin(t)
	with(lab.Write(t, rsa+".txt", "\ufeff"+strings.ReplaceAll(read(t, rsa), "\n", "\r\n"), 0o600)).wantLogin(t)
	_ = with(stranger).wantRefusal(t, "was refused with the key "+stranger, "authorized_keys")
	_ = with(rsa+".pub").wantRefusal(t, "not its .pub file")
	_ = with(rsa+".gone").wantRefusal(t, "no such file")
	_ = with(locked).wantRefusal(t, "needs a passphrase")
	_ = with("").wantRefusal(t, "no key or password")

	t.Setenv("HOME", dir)
	lab.Write(t, filepath.Join(dir, ".ssh", "id_ed25519"), read(t, locked), 0o600)
	lab.Write(t, filepath.Join(dir, ".ssh", "id_rsa"), read(t, rsa), 0o600)
	with("").wantLogin(t) // the locked default key is skipped

	socket := filepath.Join(dir, "agent")
	t.Setenv("HOME", t.TempDir())
	t.Setenv("SSH_AUTH_SOCK", socket)
	with(rsa).wantLogin(t) // the agent is gone
	lab.Daemon(t, socket+".log", nil, lab.Need(t, "ssh-agent", "openssh-client"), "-D", "-a", socket)
	lab.Eventually(t, long, "the agent", func() bool { return exec.Command("ssh-add", stranger).Run() == nil })
	sh(t, `cp "$1" "$1.open" && ssh-keygen -p -P phrase -N '' -f "$1.open" && ssh-add "$1.open"`, locked)
	with("").wantLogin(t)
	with(locked).wantLogin(t)
}

func library(t *testing.T, name, debianPackage string) string {
	found, _ := filepath.Glob("/usr/lib/*/" + name)
	if len(found) == 0 {
		lab.Skip(t, name+" is not installed: sudo apt-get install "+debianPackage)
	}
	return found[0]
}

// The real sshd checks the password, with a PAM stack and a password list of the test's own.
func TestPassword(t *testing.T) {
	const password = "p#ss w@rd/"
	for _, method := range []string{"PasswordAuthentication", "KbdInteractiveAuthentication"} {
		t.Run(method, func(t *testing.T) {
			dir := t.TempDir()
			list := lab.Write(t, filepath.Join(dir, "list"), localUser()+":"+password+":sshd\n", 0o600)
			stack := fmt.Sprintf("auth required %s passdb=%s\naccount required pam_permit.so\nsession required pam_permit.so\n",
				library(t, "pam_wrapper/pam_matrix.so", "libpam-wrapper"), list)
			s := siteOf(lab.StartSSHDWith(t, lab.SSHDOptions{
				Conf: []string{"UsePAM yes", method + " yes"},
				Env: []string{"LD_PRELOAD=" + library(t, "libpam_wrapper.so", "libpam-wrapper") + " " + os.Getenv("LD_PRELOAD"), "PAM_WRAPPER=1",
					"PAM_WRAPPER_SERVICE_DIR=" + filepath.Dir(lab.Write(t, filepath.Join(dir, "pam", "sshd"), stack, 0o600))},
			}))
			s.Key, s.Password = "", cred.Source{File: lab.Write(t, filepath.Join(dir, "secret"), password+"\r\n", 0o600)}
			s.wantLogin(t)
			s.comparePasswordRules(t, method, password)
			s.Password = cred.Source{Inline: cred.NewSecret("wr0ng")}
			if err := s.wantRefusal(t, "refused with the password"); strings.Contains(err.Error(), "wr0ng") {
				t.Error("the error shows the password")
			}
		})
	}
}

// comparePasswordRules has ssh and protect log in to a server that takes only one kind of password login.
func (s site) comparePasswordRules(t *testing.T, method, password string) {
	dir := t.TempDir()
	askpass := lab.Write(t, dir+"/askpass", "#!/bin/sh\necho '"+password+"'", 0o755)
	plain := method == "PasswordAuthentication"
	for line, allowed := range map[string]bool{
		"PasswordAuthentication no":                     !plain,
		"KbdInteractiveAuthentication no":               plain,
		"ChallengeResponseAuthentication no":            plain,
		"PreferredAuthentications keyboard-interactive": !plain,
		"PreferredAuthentications publickey":            false,
		"NumberOfPasswordPrompts 0":                     false,
	} {
		s.ConfigFile = lab.Write(t, dir+"/config", line+"\nPubkeyAuthentication no\nUserKnownHostsFile "+s.KnownHosts, 0o600)
		ssh := exec.Command(lab.Need(t, "ssh", "openssh-client"), "-F", s.ConfigFile, "ssh://"+s.server, "true")
		ssh.Env = append(os.Environ(), "SSH_ASKPASS="+askpass, "SSH_ASKPASS_REQUIRE=force")
		sshErr, err := ssh.Run(), s.run(t, s.command("true")).Err
		if (sshErr == nil) != allowed || (err == nil) != allowed {
			t.Errorf("%s: ssh gave %v, and protect %v", line, sshErr, err)
		}
	}
}

func TestRestrictedKeyFromTheManual(t *testing.T) {
	sshd := lab.StartSSHD(t)
	_, options, _ := strings.Cut(read(t, lab.Root(), "docs", "restarts.md"), "\nrestrict,")
	options, _, _ = strings.Cut("restrict,"+options, " ")
	s, file := siteOf(sshd), filepath.Join(sshd.Dir, "authorized_keys")
	lab.Write(t, file, options+" "+read(t, s.Key+".pub"), 0o600)
	_ = s.wantRefusal(t, "was refused")
	lab.Write(t, file, strings.Replace(read(t, file), "192.0.2.10", "127.0.0.1", 1), 0o600)
	s.wantLogin(t)
}

func loopbacks(n int) (addresses []string) {
	for i := range n {
		addresses = append(addresses, fmt.Sprint("127.0.0.", 2+i))
	}
	return addresses
}

func TestOnlyAnSSHConfigAndOneLoginToTheJumpHost(t *testing.T) {
	sshd, jump, home := lab.StartSSHD(t, loopbacks(12)...), lab.StartSSHD(t), t.TempDir()
	t.Setenv("HOME", home)
	lab.Write(t, filepath.Join(home, ".ssh", "known_hosts"), read(t, sshd.KnownHosts)+read(t, jump.KnownHosts), 0o600)
	lab.Write(t, filepath.Join(home, ".ssh", "my key"), read(t, sshd.Key), 0o600)
	config := fmt.Sprintf("Match exec false\n Port 1\nHost gate\n HostName 127.0.0.1\n Port %d\n IdentityFile %s\n"+
		"Host loop\n ProxyJump loop\nHost piped\n ProxyCommand false\nHost *\n IdentityFile \"~/.ssh/my key\"\n Port %d\n", jump.Port, jump.Key, sshd.Port)
	var jobs []Job
	for i, address := range loopbacks(12) {
		config += fmt.Sprintf("Host DPC%d\n HostName %s\n ProxyJump gate\n", i, address)
		jobs = append(jobs, site{server: fmt.Sprint("DPC", i)}.command("set -- $SSH_CONNECTION; echo $3"))
	}
	lab.Write(t, filepath.Join(home, ".ssh", "config"), config, 0o600)
	for i, got := range Run(t.Context(), Config{Timeout: long}, append(jobs, jobs...)) {
		wantOutput(t, got, loopbacks(12)[i%12])
	}
	for server, want := range map[*lab.SSHD]int{jump: 1, sshd: 12} {
		if got := strings.Count(read(t, server.Dir, "sshd.log"), "Accepted publickey"); got != want {
			t.Errorf("%d logins, want %d", got, want)
		}
	}
	_ = site{Config: Config{Timeout: long}, server: "loop"}.wantRefusal(t, "form a loop")
	_ = site{Config: Config{Timeout: long}, server: "piped"}.wantRefusal(t, "ProxyCommand")
}

// relay passes connections on to s, and drops the server's bytes while mute is set.
func relay(t *testing.T, s site, mute *atomic.Bool) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	lab.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	_, key, _ := strings.Cut(strings.Split(read(t, s.KnownHosts), "\n")[0], " ")
	lab.Write(t, s.KnownHosts, fmt.Sprintf("%s[127.0.0.1]:%d %s\n", read(t, s.KnownHosts), listener.Addr().(*net.TCPAddr).Port, key), 0o600)
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial("tcp", s.server)
			if err != nil {
				return
			}
			go func() { _, _ = io.Copy(server, client); _, _ = server.Close(), client.Close() }()
			go func() { _, _ = io.Copy(muffled{client, mute}, server) }()
		}
	}()
	return listener.Addr().String()
}

type muffled struct {
	io.Writer
	mute *atomic.Bool
}

func (m muffled) Write(p []byte) (int, error) {
	if m.mute.Load() {
		return len(p), nil
	}
	return m.Writer.Write(p)
}

func TestMuteServersDelayNoOther(t *testing.T) {
	s := siteOf(lab.StartSSHD(t))
	var always, later atomic.Bool
	always.Store(true)
	wait, _ := s.gate(t)
	jobs := []Job{s.command("true"), s.command("touch began; " + wait), s.command("touch done")}
	jobs[0].Server, jobs[1].Server = relay(t, s, &always), relay(t, s, &later)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	results := make(chan []Result, 1)
	go func() { results <- Run(ctx, s.Config, jobs) }()
	s.await(t, "began")
	later.Store(true)
	s.await(t, "done")
	cancel()
	wantError(t, (<-results)[0].Err, "cannot log in")

	later.Store(false)
	lab.Must(t, os.Remove(filepath.Join(s.home, "began")))
	s.Timeout, jobs[1].Timeout = 5*time.Second, 3*time.Second
	go func() { results <- Run(t.Context(), s.Config, jobs) }()
	s.await(t, "began")
	later.Store(true)
	got := <-results
	wantError(t, got[0].Err, "no answer within 5s")
	wantError(t, got[1].Err, "stopped answering")
	if errors.Is(got[1].Err, ErrUnreachable) || !errors.Is(got[0].Err, ErrUnreachable) {
		t.Error("only the server where nothing ran is unreachable")
	}
	wantOutput(t, got[2], "")
}

func TestDeadlineStillGetsTheOutput(t *testing.T) {
	s := localSite(t)
	wait, _ := s.gate(t)
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
	defer cancel()
	got := Run(ctx, s.Config, []Job{s.command("echo up; " + wait)})[0]
	if inTime := ctx.Err() == nil; !got.Running || got.Err != nil || inTime && got.Output != "up" {
		t.Errorf("got %+v", got)
	}
}

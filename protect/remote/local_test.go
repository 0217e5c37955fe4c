//go:build unix

package remote

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"protect/protect/state"
	"protect/protect/testkit/lab"
)

// The test runs itself as protect: under flock(1), with a secret, in cron's environment.
func TestLocalJobOutlivesProtectAndHoldsNothingOfIt(t *testing.T) {
	if home := os.Getenv("PASS_HOME"); home != "" {
		_, err := state.Lock(filepath.Join(home, "state"), 0)
		lab.Must(t, err)
		s := site{Config{Timeout: long, Env: []string{"HOME=" + home, "SHELL=/bin/sh"}}, Local, home}
		t.Fatal(s.run(t, s.command(os.Getenv("PASS_COMMAND"))))
	}
	s, flock := localSite(t), lab.Need(t, "flock", "util-linux")
	lab.Write(t, filepath.Join(s.home, ".profile"), "export JAVA_HOME=/opt/java", 0o644)
	lab.Write(t, filepath.Join(s.home, ".zprofile"), "export JAVA_HOME=/opt/java", 0o644)
	wait, open := s.gate(t)
	self, err := os.Executable()
	lab.Must(t, err)
	outer := filepath.Join(s.home, "cron.lock")
	pass := exec.Command(flock, outer, self, "-test.run=^"+t.Name()+"$")
	pass.Dir, pass.SysProcAttr = "/", &syscall.SysProcAttr{Setpgid: true}
	pass.Env = []string{"PASS_HOME=" + s.home, "TMPDIR=" + t.TempDir(), "PASSWORD=secret",
		"PASS_COMMAND=env >env; touch up; " + wait + "; head -c 3000000 /dev/zero && touch wrote"}
	lab.Must(t, pass.Start())
	s.await(t, "up")
	lab.Must(t, syscall.Kill(-pass.Process.Pid, syscall.SIGKILL))
	wantError(t, pass.Wait(), "killed")

	unlock, err := state.Lock(filepath.Join(s.home, "state"), long)
	lab.Must(t, err)
	unlock()
	lab.Must(t, exec.Command(flock, "-w", "30", outer, "true").Run())
	if env := read(t, s.home, "env"); strings.Contains(env, "secret") || !strings.Contains(env, "JAVA_HOME=/opt/java") {
		t.Errorf("the job's environment is\n%s", env)
	}
	open()
	s.await(t, "wrote")
}

// sudo and systemd set SHELL from the account; cron does not, and then getent is asked.
func TestLocalAccountWithoutAShell(t *testing.T) {
	bash := lab.Need(t, "bash", "bash")
	for _, c := range []struct{ variable, account, profile string }{
		{"/usr/sbin/nologin", "/usr/sbin/nologin", "sh"},
		{"/bin/false", "/bin/false", "sh"},
		{"/bin/sh", "/usr/sbin/nologin", "sh"},
		{"", "/usr/bin/git-shell", "sh"},
		{"/bin/rbash", "/bin/rbash", "sh"},
		{"/gone/zsh", "/gone/zsh", "sh"},
		{"/bin/sh", bash, "bash"},
		{bash, "/usr/sbin/nologin", "bash"},
	} {
		s := localSite(t)
		lab.Write(t, filepath.Join(s.home, "getent"), "#!/bin/sh\necho protect:x:999:999::/:"+c.account, 0o755)
		lab.Write(t, filepath.Join(s.home, ".profile"), "export PROFILE=sh", 0o644)
		lab.Write(t, filepath.Join(s.home, ".bash_profile"), "export PROFILE=bash", 0o644)
		s.Env = append(s.Env, "SHELL="+c.variable, "PATH="+s.home+":/usr/bin:/bin")
		wantOutput(t, s.run(t, s.command("echo $PROFILE")), c.profile)
	}
}

func TestSSHNeedsNothingFromTheEnvironment(t *testing.T) {
	s := siteOf(lab.StartSSHD(t))
	for _, name := range []string{"PATH", "SHELL", "USER", "LOGNAME"} {
		t.Setenv(name, "")
	}
	t.Chdir("/")
	s.wantLogin(t)
}

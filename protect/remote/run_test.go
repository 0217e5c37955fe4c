//go:build unix

package remote

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"protect/protect/lab"
	"protect/protect/standin"
)

const long = 2 * time.Minute

// No test may see the real ~/.ssh or a real agent.
func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "home")
	if err != nil {
		panic(err)
	}
	_, _ = os.Setenv("HOME", home), os.Unsetenv("SSH_AUTH_SOCK")
	defer os.RemoveAll(home)
	m.Run()
}

// site is a server and the settings that reach it.
type site struct {
	Config
	server, home string
}

func siteOf(sshd *lab.SSHD) site {
	config := Config{User: sshd.User, Key: sshd.Key, KnownHosts: sshd.KnownHosts, ConfigFile: os.DevNull, Timeout: long}
	return site{config, sshd.Server("127.0.0.1"), sshd.Home}
}

func localSite(t *testing.T) site {
	home := t.TempDir()
	return site{Config{Timeout: long, Env: []string{"HOME=" + home, "SHELL=/bin/sh"}}, Local, home}
}

// everywhere runs a test against a real sshd and on this machine.
func everywhere(t *testing.T, test func(*testing.T, site)) {
	t.Run("sshd", func(t *testing.T) { test(t, siteOf(lab.StartSSHD(t))) })
	t.Run("local", func(t *testing.T) { test(t, localSite(t)) })
}

// script saves a script in ~/exec and returns the job that runs it.
func (s site) script(t testing.TB, name, text string, mode os.FileMode) Job {
	lab.Write(t, filepath.Join(s.home, "exec", name), text, mode)
	return Job{Server: s.server, Path: "~/exec", Script: name, Args: []string{"restart"}, Timeout: long}
}

func (s site) command(text string) Job { return Job{Server: s.server, Command: text, Timeout: long} }

func (s site) run(t testing.TB, job Job) Result { return Run(t.Context(), s.Config, []Job{job})[0] }

func wantOutput(t testing.TB, got Result, output string) {
	t.Helper()
	if got != (Result{Output: output}) {
		t.Errorf("got %+v, want the output %q", got, output)
	}
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got the error %v, want %q in it", err, part)
		}
	}
	t.Log(err)
}

func TestResultsKeepTheirOrder(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		results := Run(t.Context(), s.Config, []Job{
			s.script(t, "a.sh", "#!/bin/sh\nsleep 0.2; echo $0 $1; printf oops >&2", 0o755),
			s.command("echo no; exit 3"), {Server: s.server}, s.command("pwd"),
		})
		wantOutput(t, results[0], "./a.sh restart\noops")
		wantError(t, results[1].Err, "exit status 3")
		wantOutput(t, Result{Output: results[1].Output}, "no")
		wantError(t, results[2].Err, "either a script or a command")
		wantOutput(t, results[3], s.home)
	})
}

func TestStandIn(t *testing.T) {
	home := t.TempDir()
	server, err := standin.StartSSH(home)
	lab.Must(t, err)
	defer server.Close()
	s := site{Config{Key: server.Key, KnownHosts: server.KnownHosts, ConfigFile: os.DevNull, Timeout: long}, server.Addr, home}
	wantOutput(t, s.run(t, s.script(t, "a.sh", "echo $HOME", 0o755)), home)
}

//go:build unix

package remote

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"protect/protect/testkit/lab"
	"protect/protect/testkit/standin"
	"protect/protect/text"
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
		if err == nil || !strings.Contains(text.OneLine(err), part) {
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

func (s site) await(t testing.TB, name string) {
	t.Helper()
	lab.Eventually(t, long, name, func() bool {
		_, err := os.Stat(filepath.Join(s.home, name))
		return err == nil
	})
}

// gate returns shell text that waits until open is called, or the test's folders are gone.
func (s site) gate(t testing.TB) (wait string, open func()) {
	file := lab.Write(t, filepath.Join(s.home, "gate"), "", 0o644)
	return `while [ -e "$HOME/gate" ]; do sleep 0.1; done`, func() { lab.Must(t, os.Remove(file)) }
}

func TestChildOutlivesTheConnectionAndKeepsWriting(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		wait, open := s.gate(t)
		job := s.script(t, "a.sh", "#!/bin/sh\n("+wait+"; head -c 3000000 /dev/zero && echo x >&2 && touch ../wrote) &\necho started", 0o755)
		wantOutput(t, s.run(t, job), "started")
		open()
		s.await(t, "wrote")
	})
}

func TestScriptThatNeverReturnsIsLeftRunning(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		wait, open := s.gate(t)
		job := s.script(t, "a.sh", "#!/bin/sh\nprintf working\n"+wait+"\nhead -c 3000000 /dev/zero && touch ../wrote", 0o755)
		job.Timeout = 3 * time.Second
		if got := s.run(t, job); got != (Result{Output: "working", Running: true, Handle: got.Handle}) {
			t.Errorf("got %+v", got)
		}
		open()
		s.await(t, "wrote")
	})
}

func TestThirtyForegroundJobsAllStartAndSurviveCancelling(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		wait, open := s.gate(t)
		var jobs []Job
		for i := range 30 {
			jobs = append(jobs, s.command(fmt.Sprintf("touch up%d; %s; echo bye && touch down%[1]d", i, wait)))
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		results := make(chan []Result, 1)
		go func() { results <- Run(ctx, s.Config, jobs) }()
		for i := range jobs {
			s.await(t, fmt.Sprint("up", i))
		}
		time.Sleep(time.Second) // for the last "started" to arrive
		cancel()
		for i, got := range <-results {
			if !got.Running || got.Err != nil {
				t.Errorf("job %d: got %+v", i, got)
			}
		}
		open()
		for i := range jobs {
			s.await(t, fmt.Sprint("down", i))
		}
	})
}

func TestOutputsDoNotMix(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		var jobs []Job
		for i := range 30 {
			jobs = append(jobs, s.command(fmt.Sprintf("printf '%%0900d\\n' %d %[1]d", i)))
		}
		for i, got := range Run(t.Context(), s.Config, jobs) {
			wantOutput(t, got, fmt.Sprintf("%0900d\n%0900[1]d", i))
		}
	})
}

func TestOutputIsAPrintableTail(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		lab.Write(t, filepath.Join(s.home, ".profile"), "export LC_ALL=C.UTF-8", 0o644)
		wantOutput(t, s.run(t, s.command(`printf '\306\364\266\257\n\033[2J 气象\r\n\n a\\n %%s'`)), `\xc6\xf4\xb6\xaf`+"\n"+`\x1b[2J 气象`+"\n\n a\\n %s")
		for _, flood := range []string{"yes 气象", `tr '\0' x </dev/zero`, `tr '\0' '\306' </dev/zero`} {
			got := s.run(t, s.command(flood+" | head -c 8000000; echo the end"))
			if got.Err != nil || !strings.HasSuffix(got.Output, "the end") || len(got.Output) > 2048 || len(got.Output) < 2000 || !utf8.ValidString(got.Output) {
				t.Errorf("%s: got %d bytes, %+v", flood, len(got.Output), got)
			}
		}
	})
}

func TestNamesStayText(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		for _, name := range []string{"气象 数据", "x;touch y", "$(touch y)", "`touch y`", `'"\`, "-n", "*", "a\nb", "!x", "~root", "a=b", "\xc6\xf4\x95\\"} {
			for _, mode := range []os.FileMode{0o755, 0o644} {
				script := fmt.Sprint(name, mode)
				lab.Write(t, filepath.Join(s.home, name, script), "#!/bin/sh\nprintf '%s|' \"$@\"; ls -d y ../y 2>/dev/null; :", mode)
				job := Job{Server: s.server, Path: name, Script: script, Args: []string{name, ""}, Timeout: long}
				wantOutput(t, s.run(t, job), strings.ReplaceAll(text.Printable(name), `\n`, "\n")+"||")
			}
		}
	})
}

func TestRandomArgumentsArriveUnchanged(t *testing.T) {
	s, random := localSite(t), rand.New(rand.NewPCG(1, 2))
	job := s.script(t, "a.sh", "#!/bin/sh\nprintf '%s\\0' \"$@\" >../args", 0o755)
	for range 500 {
		arg := make([]byte, random.IntN(20))
		for i := range arg {
			arg[i] = byte(1 + random.IntN(255))
		}
		job.Args = append(job.Args, string(arg))
	}
	wantOutput(t, s.run(t, job), "")
	if got, _ := os.ReadFile(filepath.Join(s.home, "args")); string(got) != strings.Join(job.Args, "\x00")+"\x00" {
		t.Errorf("got %q", got)
	}
}

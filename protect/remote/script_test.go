//go:build unix

package remote

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"protect/protect/testkit/lab"
)

func TestScriptsAsPeopleSaveThem(t *testing.T) {
	echo, err := os.ReadFile("/bin/echo")
	lab.Must(t, err)
	cases := []struct {
		name, text   string
		mode         os.FileMode
		output, fail string
	}{
		{"reads its input", "#!/bin/sh\nread x; cat; echo got $x.", 0o755, "got .", ""},
		{"no run bit", "#!/bin/bash\n[[ $1 == re* ]] && echo $0", 0o644, "./no run bit", ""},
		{"env", "#! /usr/bin/env bash \n[[ $1 == re* ]] && echo yes", 0o644, "yes", ""},
		{"option", "#!/bin/sh -e\nfalse; echo went on", 0o644, "", "exit status 1"},
		{"not shell", "#!/usr/bin/awk -f\nBEGIN { print ARGV[1] }", 0o644, "restart", ""},
		{"no first line", "[[ $1 == re* ]] && echo yes", 0o755, "yes", ""},
		{"binary", string(echo), 0o755, "restart", ""},
		{"interruptible", "#!/bin/sh\nsh -c 'kill -INT $$; echo deaf'; echo $?", 0o755, "130", ""},
		{"kills its group", "#!/bin/sh\nkill 0", 0o755, "", "killed"},
		{"crlf", "#!/bin/sh\r\necho hi\r\n", 0o755, "", "~/exec/crlf has Windows line endings (CRLF); "},
		{"bare crlf", "echo hi\r\n", 0o644, "", "CRLF"},
		{"later crlf", "#!/bin/sh\ncd /nowhere\r\nexit 2\r\n", 0o644, "", "CRLF"},
		{"bom", "\ufeff#!/bin/sh\necho hi", 0o755, "", "byte order mark"},
		{"utf-16", "\xff\xfe#\x00!\x00/\x00\r\x00\n\x00", 0o755, "", "byte order mark"},
		{"lost to env", "#!/usr/bin/env no-such-python\n", 0o755, "", "#! line"},
		{"lost interpreter", "#!/no/such/sh\n", 0o755, "", "#! line"},
	}
	everywhere(t, func(t *testing.T, s site) {
		var jobs []Job
		for _, c := range cases {
			jobs = append(jobs, s.script(t, c.name, c.text, c.mode))
		}
		for i, got := range Run(t.Context(), s.Config, jobs) {
			t.Run(cases[i].name, func(t *testing.T) {
				if c := cases[i]; c.fail == "" {
					wantOutput(t, got, c.output)
				} else {
					wantError(t, got.Err, c.fail)
				}
			})
		}
	})
}

// Each script prints what it can see of the way in which it was started.
func TestScriptsRunAsTheyDoByHand(t *testing.T) {
	const body = `
restart() { pkill -f "no-such-program-$$"; echo "$0 $# $1|$2 $(type pkill)" /de[v]; }
(return 0 2>/dev/null) && echo sourced
env | grep '^_[a-z]'
if [[ ${BASH_SOURCE[0]} == "$0" ]]; then restart "$@"; fi
`
	everywhere(t, func(t *testing.T, s site) {
		for _, first := range []string{"#!/bin/bash", "#!/usr/bin/env bash", "#!/bin/bash -u", ""} {
			job := s.script(t, "a.sh", first+body, 0o755)
			job.Args = []string{"restart", "two 'words'"}
			byHand := exec.Command("bash", "--norc", "-c", `./a.sh restart "two 'words'"`)
			byHand.Dir = filepath.Join(s.home, "exec")
			byHand.Env = []string{"PATH=/usr/bin:/bin"}
			want, err := byHand.CombinedOutput()
			lab.Must(t, err)
			if !strings.HasPrefix(string(want), "./a.sh 2 restart|") {
				t.Fatalf("by hand it prints %q", want)
			}
			wantOutput(t, s.run(t, job), strings.TrimSpace(string(want)))
		}
	})
}

func TestLoginProfile(t *testing.T) {
	const posix = "echo welcome; printf 'no newline'; read x; cat; cd /; umask 027; export JAVA_HOME=/opt/java\n"
	for shell, files := range map[string]map[string]string{
		"bash": {".bash_profile": posix, ".bashrc": "echo hello; read x"},
		"dash": {".profile": posix},
		"ksh":  {".profile": posix},
		"fish": {".config/fish/config.fish": "echo hello; cd /; umask 027; set -x JAVA_HOME /opt/java"},
		"zsh":  {".zprofile": posix},
		"tcsh": {".cshrc": "echo hello; set x = $<\n", ".login": "set y = $<; cd /; umask 027; setenv JAVA_HOME /opt/java\necho $undefined\n"},
	} {
		t.Run(shell, func(t *testing.T) {
			path := lab.Need(t, shell, shell)
			// sshd hands the command to the account's shell; this makes it the one under test.
			force := fmt.Sprintf(`ForceCommand exec %s -c "$SSH_ORIGINAL_COMMAND"`, path)
			local := localSite(t)
			local.Env = append(local.Env, "SHELL="+path)
			remote := siteOf(lab.StartSSHDWith(t, lab.SSHDOptions{Shell: path, Conf: []string{force, "MaxSessions 1"}}))
			for _, s := range []site{remote, local} {
				for name, text := range files {
					lab.Write(t, filepath.Join(s.home, name), text, 0o644)
				}
				job := s.script(t, "a.sh", "#!/bin/sh\necho $JAVA_HOME $(umask) $(pwd)", 0o755)
				results := Run(t.Context(), s.Config, []Job{job, s.command("kill $$; echo deaf"), s.queueSaver(awkwardText())})
				s.wantQueue(t, results[2], awkwardText())
				wantOutput(t, results[0], "/opt/java 0027 "+s.home+"/exec")
				wantError(t, results[1].Err, "killed")
			}
		})
	}
}

func TestProfileThatEndsOrHangs(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		profile := lab.Write(t, filepath.Join(s.home, ".profile"), "echo closed for repairs; exit", 0o644)
		wantError(t, s.run(t, s.command("true")).Err, "login shell ended", "closed for repairs; ")

		wait, open := s.gate(t)
		lab.Write(t, profile, wait+`; touch "$HOME/woke"`, 0o644)
		s.Timeout = 3 * time.Second
		err := s.run(t, s.command("touch ran")).Err
		wantError(t, err, "no answer within 3s")
		open()
		s.await(t, "woke")
		s.Timeout = long
		if got := s.run(t, s.command("ls ran")); got.Err == nil || !errors.Is(err, ErrUnreachable) {
			t.Errorf("a restart that was reported as %v ran later", err)
		}
	})
}

// Each pattern is random, so it matches only processes that this test started.
func TestScriptsThatKillByName(t *testing.T) {
	lab.Need(t, "pkill", "procps")
	const byPS = "ps axww -o pid,args | grep NAME | grep -v grep | awk '{print $1}' | xargs kill -9"
	for _, c := range []struct{ what, file, text string }{
		{"pkill", "a.sh", "#!/bin/sh\npkill -f NAME"},
		{"ps and kill", "a.sh", "#!/bin/sh\n" + byPS},
		{"own name, no first line", "NAME.sh", "pkill -f NAME"},
		{"own name, skipped", "NAME.sh", "#!/bin/sh\nfor pid in $(pgrep -f NAME); do [ $pid = $$ ] || kill $pid; done"},
		{"command", "", "pkill -f NAME"},
	} {
		t.Run(c.what, func(t *testing.T) {
			everywhere(t, func(t *testing.T, s site) {
				name := "decoder" + rand.Text()
				old := exec.Command("sh", "-c", "read x", name)
				_, err := old.StdinPipe()
				lab.Must(t, errors.Join(err, old.Start()))
				defer func() { _ = old.Process.Kill() }()

				text := strings.ReplaceAll(c.text, "NAME", name) + "\necho started; touch \"$HOME/killed\""
				killer := s.command(text)
				killer.Env = []string{"PROTECT_QUEUE=" + name}
				if c.file != "" {
					killer.Command, killer.Path, killer.Script = "", name, strings.ReplaceAll(c.file, "NAME", name)
					lab.Write(t, filepath.Join(s.home, name, killer.Script), text, 0o755)
				}
				lab.Write(t, filepath.Join(s.home, name, "b.sh"), "until [ -e ../killed ] || [ ! -e b.sh ]; do sleep 0.1; done; echo alive", 0o755)
				sibling := Job{Server: s.server, Path: filepath.Join(s.home, name), Script: "b.sh", Env: killer.Env, Timeout: long}
				results := Run(t.Context(), s.Config, []Job{killer, sibling})
				wantOutput(t, results[0], "started")
				wantOutput(t, results[1], "alive")
				if !t.Failed() {
					wantError(t, old.Wait(), "signal")
				}
			})
		})
	}
}

func TestScriptThatKillsItselfIsToldWhy(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		name := "decoder" + rand.Text()
		got := s.run(t, s.script(t, name+".sh", "#!/bin/sh\npkill -f "+name, 0o755))
		wantError(t, got.Err, "killed", "; a script that kills by name")
	})
}

func (s site) systemShell(t *testing.T, command []string) *shell {
	cmd := exec.Command(lab.Need(t, command[0], command[0]), command[1:]...)
	cmd.Env = []string{"HOME=" + s.home, "PATH=/usr/bin:/bin", "LC_ALL=C.UTF-8"}
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	lab.Must(t, errors.Join(inErr, outErr, cmd.Start()))
	sh := newShell(stdin, stdout, long, func() { _ = cmd.Wait() })
	t.Cleanup(sh.close)
	return sh
}

// /bin/sh is bash on Red Hat and busybox on Alpine.
func TestOtherSystemShells(t *testing.T) {
	for _, command := range [][]string{{"bash", "--posix"}, {"busybox", "sh"}} {
		t.Run(command[0], func(t *testing.T) {
			s := localSite(t)
			wait, open := s.gate(t)
			defer open()
			tasks := []*task{
				{Job: s.script(t, "a.sh", "#!/bin/sh\n("+wait+") & printf '\\306\\n%s' $1", 0o644)},
				{Job: s.script(t, "b.sh", "#!/bin/sh\r\n", 0o755)},
				{Job: Job{Command: "echo up; " + wait, Timeout: 3 * time.Second}},
				{Job: Job{Command: saveQueue, Env: []string{"PROTECT_QUEUE=" + awkwardText()}, Timeout: long}},
			}
			s.systemShell(t, command).run(t.Context(), tasks)
			wantOutput(t, tasks[0].result, `\xc6`+"\nrestart")
			wantError(t, tasks[1].result.Err, "CRLF")
			left := tasks[2].result
			if left.Output != "up" || !left.Running || left.Err != nil {
				t.Errorf("got %+v", left)
			}
			s.wantQueue(t, tasks[3].result, awkwardText())

			second := &task{Job: Job{Command: "true", Unless: left.Handle, Timeout: long}}
			s.systemShell(t, command).run(t.Context(), []*task{second})
			wantError(t, second.result.Err, "still running")
		})
	}
}

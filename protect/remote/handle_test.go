//go:build unix

package remote

import (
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

// leaveRunning returns the handles of jobs that outlast the wait for them.
func (s site) leaveRunning(t *testing.T, jobs ...Job) (handles []string) {
	for i := range jobs {
		jobs[i].Timeout = time.Second
	}
	for _, got := range Run(t.Context(), s.Config, jobs) {
		if !got.Running || got.Handle == "" || len(got.Handle) > 32 {
			t.Fatalf("got %+v", got)
		}
		handles = append(handles, got.Handle)
	}
	return handles
}

func (s site) runUnless(t *testing.T, handle string) Result {
	job := s.command("touch ran")
	job.Unless = handle
	return s.run(t, job)
}

func TestNoSecondCopyWhileTheScriptItselfRuns(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		wait, open := s.gate(t)
		// The child stays for as long as the test's folders do.
		body := `(while [ -d "$HOME/exec" ]; do sleep 0.1; done) & ` + wait
		handles := s.leaveRunning(t,
			s.command(body),
			s.script(t, "a) Z 1\n(气象气象.sh", "#!/bin/sh\n"+body, 0o755),
			s.script(t, "no-first-line.sh", body, 0o755),
			s.script(t, "exec.sh", "#!/bin/sh\nexec bash -c '"+body+"'", 0o644),
		)
		for _, handle := range handles {
			if got := s.runUnless(t, handle); got != (Result{Err: ErrStillRunning, Handle: handle}) {
				t.Errorf("got %+v", got)
			}
		}
		if _, err := os.Stat(filepath.Join(s.home, "ran")); err == nil {
			t.Error("a second copy ran")
		}
		open()
		for _, handle := range handles {
			lab.Eventually(t, long, "the script to end", func() bool { return s.runUnless(t, handle) == Result{} })
		}
		s.await(t, "ran")
	})
}

func TestHandleOfAnotherProcessHoldsNothingBack(t *testing.T) {
	s := localSite(t)
	wait, _ := s.gate(t)
	parts := strings.Split(s.leaveRunning(t, s.command(wait))[0], "-")
	pid, began, boot := parts[0], parts[1], parts[2]
	reusedID := pid + "-1" + began + "-" + boot
	earlierBoot := pid + "-" + began + "-00000000"
	for _, handle := range []string{reusedID, earlierBoot, pid, "-", "self", "*", "$(exit)'"} {
		wantOutput(t, s.runUnless(t, handle), "")
	}
}

// withProc runs shell text after jobs.sh. Without /proc, as on the BSDs, that uses ps.
func withProc(t *testing.T, proc, text string) string {
	out, err := exec.Command("sh", "-c", strings.ReplaceAll(jobsText, "/proc/", proc)+text).Output()
	lab.Must(t, err)
	return strings.TrimSpace(string(out))
}

func handleOf(t *testing.T, pid int, proc string) string {
	return withProc(t, proc, fmt.Sprintf(`find_handle %d; echo "$_handle"`, pid))
}

func TestASubshellFindsItsOwnHandle(t *testing.T) {
	lab.Need(t, "ps", "procps")
	for _, proc := range []string{"/proc/", "/no-proc/"} {
		handles := strings.Fields(withProc(t, proc, `(find_handle; echo "$_handle") & wait; echo $!`))
		if len(handles) != 2 || !strings.HasPrefix(handles[0], handles[1]+"-") {
			t.Errorf("%s: the handle and the id are %q", proc, handles)
		}
	}
}

func TestProcessThatNobodyWaitsForHasEnded(t *testing.T) {
	lab.Need(t, "ps", "procps")
	for _, proc := range []string{"/proc/", "/no-proc/"} {
		child := exec.Command("cat")
		stdin, err := child.StdinPipe()
		lab.Must(t, errors.Join(err, child.Start()))
		if handle := handleOf(t, child.Process.Pid, proc); !strings.HasPrefix(handle, fmt.Sprint(child.Process.Pid, "-")) {
			t.Errorf("the handle is %q", handle)
		}
		lab.Must(t, stdin.Close())
		lab.Eventually(t, long, "the zombie", func() bool { return handleOf(t, child.Process.Pid, proc) == "" })
		lab.Must(t, child.Wait())
	}
}

func TestHandleIsKeptWhileTheServerIsAway(t *testing.T) {
	s := site{Config: Config{ConfigFile: os.DevNull, Timeout: long}, server: fmt.Sprint("127.0.0.1:", lab.Port(t))}
	if got := s.runUnless(t, "1-2-3"); got.Handle != "1-2-3" || !errors.Is(got.Err, ErrUnreachable) {
		t.Errorf("got %+v", got)
	}
}

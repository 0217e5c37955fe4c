//go:build unix

package remote

import (
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"protect/protect/testkit/lab"
)

const saveQueue = `printf %s "$PROTECT_QUEUE" >"$HOME/queue"`

// awkwardText holds what each shell gives a meaning to, and every byte before a quote.
func awkwardText() string {
	written := []byte("$(touch ~/ran) `touch ~/ran` '; touch ~/ran; ' \"; touch ~/ran; \" !! 气象 \\\n}\nexit\n")
	for b := range byte(255) {
		written = append(written, b+1, '\'')
	}
	random := mathrand.New(mathrand.NewPCG(3, 4))
	for range 5000 {
		written = append(written, byte(1+random.IntN(255)))
	}
	return string(written) + "\n\n"
}

func (s site) queueSaver(queue string) Job {
	job := s.command(saveQueue)
	job.Env = []string{"PROTECT_QUEUE=" + queue}
	return job
}

func (s site) wantQueue(t *testing.T, result Result, want string) {
	t.Helper()
	wantOutput(t, result, "")
	if got := read(t, s.home, "queue"); got != want {
		t.Errorf("the job was given %.200q (%d bytes), want %.200q (%d)", got, len(got), want, len(want))
	}
	if _, err := os.Stat(filepath.Join(s.home, "ran")); err == nil {
		t.Error("a part of the value was run")
	}
}

func TestVariablesStayText(t *testing.T) {
	const peer = "192.0.2.100 "
	everywhere(t, func(t *testing.T, s site) {
		lab.Write(t, filepath.Join(s.home, ".profile"), "export PROTECT_QUEUE=profile LC_ALL=C.UTF-8", 0o644)
		fitting := (maxVariable + 1 - len("PROTECT_QUEUE=")) / len(peer)
		for given, want := range map[string]string{
			awkwardText():               awkwardText(),
			"":                          "",
			"a\x00b=c":                  `a\x00b=c`,
			strings.Repeat(peer, 50000): strings.TrimSpace(strings.Repeat(peer, fitting)),
		} {
			for _, job := range []Job{
				s.command(saveQueue),
				s.script(t, "a.sh", "#!/bin/bash\n"+saveQueue, 0o755),
				s.script(t, "no-run-bit.sh", "#!/bin/sh\n"+saveQueue, 0o644),
				s.script(t, "no-first-line.sh", saveQueue, 0o755),
			} {
				job.Env = []string{"PROTECT_QUEUE=" + given}
				s.wantQueue(t, s.run(t, job), want)
			}
		}
	})
}

func TestEachJobHasItsOwnVariablesOnNoCommandLine(t *testing.T) {
	lab.Need(t, "ps", "procps")
	everywhere(t, func(t *testing.T, s site) {
		secret := rand.Text()
		const show = `echo "$PROTECT_QUEUE ${PROTECT_PEERS-unset}"; ps axww -o args >"$HOME/ps.$$"`
		jobs := []Job{s.command(show), s.script(t, "a.sh", "#!/bin/sh\n"+show, 0o755), s.script(t, "b.sh", show, 0o755)}
		for i := range jobs {
			jobs[i].Env = []string{fmt.Sprint("PROTECT_QUEUE=", secret, i)}
		}
		jobs[1].Env = append(jobs[1].Env, "PROTECT_PEERS=::1 192.0.2.1")
		for i, got := range Run(t.Context(), s.Config, jobs) {
			wantOutput(t, got, fmt.Sprint(secret, i, " ", []string{"unset", "::1 192.0.2.1", "unset"}[i]))
		}
		listings, _ := filepath.Glob(filepath.Join(s.home, "ps.*"))
		for _, listing := range listings {
			if strings.Contains(read(t, listing), secret) {
				t.Error("the value is on a command line")
			}
		}
		if len(listings) != len(jobs) {
			t.Errorf("%d listings", len(listings))
		}
	})
}

func TestBadVariableName(t *testing.T) {
	s := localSite(t)
	for _, variable := range []string{"A", "=a", "a[$(true)]=b", "A B=c"} {
		job := s.command("true")
		job.Env = []string{variable}
		wantError(t, s.run(t, job).Err, "not the name of a variable")
	}
}

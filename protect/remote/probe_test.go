//go:build unix

package remote

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"protect/protect/testkit/lab"
)

func TestProbeChecksAndRunsNothing(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		good := s.script(t, "a.sh", "#!/bin/sh\ntouch ../ran", 0o644)
		noFolder, noScript, dead := good, good, good
		noFolder.Path = "/no/where"
		noScript.Script = "b.sh"
		dead.Server = fmt.Sprint("127.0.0.1:", lab.Port(t))
		jobs := []Job{noFolder, noScript, s.script(t, "c.sh", "#!/bin/sh\r\n", 0o755), dead, dead}
		for len(jobs) < 5000 {
			jobs = append(jobs, good)
		}
		done := 0
		checks := Probe(t.Context(), s.Config, jobs, func(n int) { done = n })
		wantError(t, checks[0].Err, "there is no folder /no/where")
		wantError(t, checks[1].Err, "there is no script ~/exec/b.sh")
		wantError(t, checks[2].Err, "CRLF")
		for i, check := range checks {
			if errors.Is(check.Err, ErrUnreachable) != (i == 3 || i == 4) || i > 4 && check != (Check{}) {
				t.Fatalf("job %d: %+v", i, check)
			}
		}
		if _, err := os.Stat(filepath.Join(s.home, "ran")); err == nil || done != len(jobs) {
			t.Errorf("a job ran, or progress ended at %d", done)
		}
	})
}

func TestProbeOfCommands(t *testing.T) {
	cases := []struct{ command, fault string }{
		{"touch ran", ""},
		{"tuch ran", "starts with tuch"},
		{"# a comment\ntuch ran >ran &", "starts with tuch"},
		{"touch ran; echo 'a", "cannot read the command: "},
		{"touch ran\nif true; then", "cannot read the command: "},
		{"~/exec/a.sh restart", ""},
		{"~/exec/gone.sh restart", "exec/gone.sh"},
		{"exec/no-run-bit.sh", "may not be run"},
		{"cd exec && ./a.sh", ""},
		{"./a.sh", "starts with ./a.sh"},
		{"cd ~/exec; cd .. && ./a.sh", "starts with ./a.sh"},
		{"cd /no/where && true", "cannot enter the folder /no/where"},
		// These may well work.
		{"touch ran && ./made-later", ""},
		{"tuch ran || touch ran", ""},
		{"PATH=exec a.sh", ""},
		{"cd $(touch ran) && ./a.sh", ""},
		{"cd /no/where & true", ""},
		{"$(touch ran) x", ""},
		{"exec/a.*", ""},
		{`\touch ran`, ""},
		{"f() { touch ran; }; f", ""},
		{">ran", ""},
	}
	everywhere(t, func(t *testing.T, s site) {
		s.script(t, "a.sh", "#!/bin/sh\ntouch ~/ran", 0o755)
		s.script(t, "no-run-bit.sh", "#!/bin/sh\n", 0o644)
		var jobs []Job
		for _, c := range cases {
			jobs = append(jobs, s.command(c.command))
		}
		for i, check := range Probe(t.Context(), s.Config, jobs, nil) {
			if c := cases[i]; c.fault != "" {
				wantError(t, check.Err, c.fault)
			} else if check != (Check{Partial: true}) {
				t.Errorf("%q: got %+v", c.command, check)
			}
		}
		if _, err := os.Stat(filepath.Join(s.home, "ran")); err == nil {
			t.Error("a command ran")
		}
	})
}

//go:build linux

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"protect/protect/testkit/lab"
)

// As with the package: root owns the rules, and the cron user can write only where the state is.
func TestTheCopyOfRulesThatCronCannotWriteBeside(t *testing.T) {
	needRoot(t)
	s, _ := stalledSite(t, "state = 'var/state'\nlog = 'var/log'", "id -u >>var/calls")
	s.env = []string{"HOME=" + s.path("var")}
	lab.Must(t, errors.Join(os.Mkdir(s.path("var"), 0o750), os.Chown(s.path("var"), nobody, nobody), os.Chmod(s.dir, 0o755)))
	asCron := func(code int, says string) {
		t.Helper()
		if output, got := s.asNobody("run"); got != code || !strings.Contains(output, says) {
			t.Fatalf("exit %d, want %d and %q:\n%s", got, code, says, output)
		}
	}
	asCron(0, "restart q")

	// A pass by root must leave a copy that cron can read.
	s.write("rules.toml", s.read("rules.toml")+"# edited\n")
	s.expect(0, "", "run")
	lab.Must(t, os.Chmod(s.path("rules.toml"), 0o600))
	asCron(2, "permission denied")
	s.expect(0, "the last that did are used", "status")

	// The cron user could have written anything into the copy, so root does not run it as root.
	s.write("rules.toml", s.read("rules.toml")+"typo = 1\n")
	s.expect(0, "using the last rules that loaded", "restart", "q")
	if calls := s.read("var/calls"); calls != strings.Repeat(fmt.Sprintln(nobody), 2) {
		t.Errorf("the command ran as %q", calls)
	}

	// Nor does the cron user trust a copy that somebody else has made.
	lab.Must(t, errors.Join(os.Chown(s.path("var/state.rules"), nobody-1, nobody), os.Chmod(s.path("var/state.rules"), 0o644)))
	asCron(2, "cannot read the last rules that loaded")
}

// crontabLine returns the command of the line in the manual that starts with these words.
func crontabLine(t *testing.T, start string) string {
	manual, err := os.ReadFile(filepath.Join(lab.Root(), "docs", "alerts.md"))
	lab.Must(t, err)
	line := regexp.MustCompile(`(?m)^\* \* \* \* \* (` + start + `.*)$`).FindSubmatch(manual)
	if line == nil {
		t.Fatalf("the manual has no crontab line that starts with %q", start)
	}
	return string(line[1])
}

func TestTheCrontabLinesForPassesThatHaveStopped(t *testing.T) {
	lab.Need(t, "curl", "curl")
	sshd := lab.StartSSHD(t)
	var pings atomic.Int32
	monitor := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { pings.Add(1) }))
	defer monitor.Close()
	first, _ := stalledSite(t, "", "true")
	second, _ := stalledSite(t, "", "true")

	ping := strings.Replace(crontabLine(t, "protect status"), "https://monitor.example/ping", monitor.URL, 1)
	login := fmt.Sprintf("-F none -i %s -o UserKnownHostsFile=%s -p %d %s@127.0.0.1 PROTECT_RULES=%s %s/protect",
		sshd.Key, sshd.KnownHosts, sshd.Port, sshd.User, first.path("rules.toml"), bin)
	standby := strings.Replace(crontabLine(t, "ssh"), "watch1 protect", login, 1)
	if !strings.Contains(ping, monitor.URL) || !strings.Contains(standby, login) {
		t.Fatalf("the manual's lines name other hosts now:\n%s\n%s", ping, standby)
	}
	minute := func(when string, wantPing, wantStandby bool) {
		t.Helper()
		_ = os.Remove(second.path("rules.state.json"))
		for s, line := range map[*site]string{first: ping, second: standby} {
			cmd := exec.Command("sh", "-c", line)
			cmd.Env = []string{"PATH=/usr/bin:/bin:" + bin, "PROTECT_RULES=" + s.path("rules.toml")}
			output, _ := outcomeOf(cmd)
			t.Log(when, output)
		}
		pinged, stoodBy := pings.Swap(0) > 0, second.read("rules.state.json") != ""
		if pinged != wantPing || stoodBy != wantStandby {
			t.Errorf("%s: pinged %v, and the standby ran %v", when, pinged, stoodBy)
		}
	}
	minute("before any pass", false, true)
	first.expect(0, "stalled", "run")
	minute("while passes run and a queue is stalled", true, false)
	long := fmt.Sprintf(`"last_pass":%q`, time.Now().Add(-11*time.Minute).Format(time.RFC3339))
	first.write("rules.state.json", regexp.MustCompile(`"last_pass":"[^"]*"`).ReplaceAllString(first.read("rules.state.json"), long))
	minute("after they have stopped", false, true)
	first.write("rules.toml", "typo = 1")
	first.expect(2, "unprotected", "run")
	minute("while they run on the last rules that loaded", true, false)
}

//go:build unix

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"protect/protect/journal"
	"protect/protect/testkit/lab"
	"protect/protect/testkit/standin"
)

// stalledSite restarts its one queue on sight, on this machine.
func stalledSite(t *testing.T, head, command string) (*site, *standin.Broker) {
	broker := standin.StartBroker()
	t.Cleanup(broker.Close)
	broker.Set("q", standin.Queue{Messages: 25, Published: 25})
	return newSite(t, "%s\n[broker.main]\nurl = %q\n[[rule]]\nqueue = 'q'\nservers = ['local']\ncommand = %q\nfor = '0s'\n", head, broker.URL, command), broker
}

func TestBadReplies(t *testing.T) {
	elsewhere := standin.StartBroker()
	defer elsewhere.Close()
	reply := func(code int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code); fmt.Fprint(w, body) }
	}
	for _, fault := range []struct {
		says  string
		serve http.HandlerFunc
	}{
		{"502 Bad Gateway", reply(502, "<html>guest:guest</html>")},
		{"not the management API's JSON", reply(200, "<html>Sign in</html>")},
		{"not the management API's JSON", reply(200, "null")},
		{"or was cut short", reply(200, `[{"name":"q","messages":0},{"na`)},
		{"no management API here", reply(404, "<html>")},
		{"the broker failed (500)", reply(500, "")},
		{"was cut short", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "99")
			fmt.Fprint(w, "[]")
		}},
		{"larger than the limit", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "99999999999") }},
		{"follows no redirect", func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, elsewhere.URL+r.RequestURI, http.StatusFound)
		}},
		{"no answer in time", func(w http.ResponseWriter, r *http.Request) {
			for ; r.Context().Err() == nil; time.Sleep(50 * time.Millisecond) {
				fmt.Fprint(w, " ")
				_ = http.NewResponseController(w).Flush()
			}
		}},
	} {
		for _, key := range []string{"queue", "match"} {
			s, broker := stalledSite(t, "", "true")
			s.write("rules.toml", strings.Replace(s.read("rules.toml"), "queue", key, 1))
			s.expect(0, "restart q", "run")
			if fault.says == "no answer in time" {
				s.write("rules.toml", strings.Replace(s.read("rules.toml"), "url", "timeout = '500ms'\nurl", 1))
			}
			broker.Fail(fault.serve)
			if output := s.expect(1, fault.says, "run"); strings.Contains(output, "guest:guest") || len(s.events("q")) != 2 || len(s.events("", journal.Unknown)) != 1 {
				t.Errorf("%s%s", output, s.read("rules.log"))
			}
		}
	}
	if asked := elsewhere.Requests(); asked != nil {
		t.Errorf("followed a redirect to %v", asked)
	}
}

func TestNodesAreTriedInOrder(t *testing.T) {
	s, broker := stalledSite(t, "", "true")
	s.write("rules.toml", strings.Replace(s.read("rules.toml"), `"`+broker.URL+`"`, fmt.Sprintf("['http://127.0.0.1:%d', %q]", lab.Port(t), broker.URL), 1))
	s.expect(0, "restart q", "run")
}

func TestAsksOnlyForWhatIsNeeded(t *testing.T) {
	s, broker := stalledSite(t, "", "true")
	for i := range 300 {
		broker.Set(fmt.Sprint("e", i), standin.Queue{})
	}
	asked := func(rules string) string {
		s.write("rules.toml", fmt.Sprintf("[broker.main]\nurl = %q\n[[rule]]\n%s", broker.URL, rules))
		s.expect(0, "", "run", "--dry-run")
		requests := regexp.MustCompile(`\?\S*`).ReplaceAllString(strings.Join(broker.Requests(), " "), "")
		return strings.NewReplacer("/api/", "", "%2F", "").Replace(requests)
	}
	for rules, want := range map[string]string{
		"queue = 'e1'":  "queues//e1",
		"match = 'e.*'": "queues/",
		"match = '.*'":  "queues/ queues//q nodes",
		"match = 'e1'\nalerts.x = '.consumer_details | length > 1'": "queues/ queues//e1 overview nodes",
	} {
		if got := asked(rules); got != want {
			t.Errorf("%s\n asked %s\n  want %s", rules, got, want)
		}
	}
	for i := range 300 {
		broker.Set(fmt.Sprint("e", i), standin.Queue{Messages: 50, Acks: 1, Consumers: []standin.Consumer{{Held: 1}, {Held: 1}}})
	}
	if got := asked("match = '.*'"); len(strings.Fields(got)) > 6 {
		t.Errorf("with every queue busy, asked %s", got)
	}
	s.expect(0, "", "run")
	broker.Requests()
	if got := asked("match = '.*'"); strings.Count(got, "queues/") != 1 {
		t.Errorf("with every queue busy again, asked %s", got)
	}
}

func TestOneRunAtATime(t *testing.T) {
	// The child outlives the run, and must not keep the lock.
	s, _ := stalledSite(t, "", "(while [ -e rules.toml ]; do sleep 0.1; done) & touch started; while [ ! -e go ]; do sleep 0.1; done")
	first := s.command("run")
	lab.Must(t, first.Start())
	lab.Eventually(t, time.Minute, "the script", func() bool { _, err := os.Stat(s.path("started")); return err == nil })
	s.expect(1, "another protect is running", "run")
	s.expect(0, "stalled", "status")
	pause := s.command("pause", "q")
	lab.Must(t, pause.Start())
	s.write("go", "")
	lab.Must(t, first.Wait())
	lab.Must(t, pause.Wait())
	s.expect(0, "", "run")
	s.expect(0, "paused", "status")
}

func needRoot(t *testing.T) {
	if os.Geteuid() != 0 {
		lab.Skip(t, "this test needs root")
	}
}

const nobody = 65534

func (s *site) asNobody(args ...string) (string, int) {
	lab.Must(s.t, os.Chmod(s.dir+"/..", 0o755))
	cmd := s.command(args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	return outcomeOf(cmd)
}

func TestRootLeavesFilesUsable(t *testing.T) {
	needRoot(t)
	for name, folder := range map[string]struct {
		owner int
		mode  os.FileMode
	}{"the user's folder": {nobody, 0o700}, "the group's folder": {0, 0o770}} {
		s, _ := stalledSite(t, "", "true")
		lab.Must(t, errors.Join(os.Chown(s.dir, folder.owner, nobody), os.Chmod(s.dir, folder.mode)))
		for range 2 {
			pause := s.command("pause", "--server", "local")
			pause.Path, pause.Args = "/bin/sh", append([]string{"sh", "-c", `umask 077; exec "$@"`, "sh"}, pause.Args...)
			lab.Must(t, pause.Run())
			for _, args := range [][]string{{"resume", "--server", "local"}, {"run"}} {
				if output, code := s.asNobody(args...); code != 0 {
					t.Errorf("%s: %v: %s", name, args, output)
				}
			}
		}
		if len(s.events("q", journal.Restart)) != 1 {
			t.Errorf("%s: %s", name, s.read("rules.log"))
		}
	}
}

func TestRootLeavesTheArchiveUsable(t *testing.T) {
	needRoot(t)
	s := newSite(t, "[send.a]\nurl = 'amqp://127.0.0.1:%d'\nexchange = 'X'\ninbox = 'in'\narchive = 'new/archive'\n[[send.a.type]]\nmatch = '.*'\ncode = 'A'", lab.Port(t))
	lab.Must(t, errors.Join(os.Mkdir(s.path("in"), 0o755), os.Chown(s.path("in"), nobody, nobody), os.Chown(s.dir, nobody, nobody)))
	s.expect(0, "", "send")
	s.write("in/misnamed.xml", "<a/>")
	if output, _ := s.asNobody("send"); s.read("new/archive/error/misnamed.xml") != "<a/>" {
		t.Error(output)
	}
}

func TestNothingIsRestartedUnlessSaved(t *testing.T) {
	needRoot(t)
	refused := func(s *site, says, output string, code int) {
		t.Helper()
		if code != 1 || !strings.Contains(output, says) || strings.Contains(output, "stalled") || s.read("calls") != "" {
			t.Errorf("exit %d, script calls %q, want only %q:\n%s", code, s.read("calls"), says, output)
		}
	}
	s, _ := stalledSite(t, "state = 'disk/state'\nnotify.prometheus.textfile = 'metrics.prom'", "echo x >>calls")
	lab.Must(t, errors.Join(os.Mkdir(s.path("disk"), 0o755), os.Chmod(s.dir, 0o777)))
	output, code := s.asNobody("run")
	refused(s, "permission denied", output, code)

	if out, err := exec.Command("mount", "-t", "tmpfs", "-o", "size=64k", "tmpfs", s.path("disk")).CombinedOutput(); err != nil {
		lab.Skip(t, "cannot mount a small disk: "+string(out))
	}
	defer func() { lab.Must(t, exec.Command("umount", s.path("disk")).Run()) }()
	s.expect(0, "", "pause", "--server", "local", "--for", "1s")
	before := s.read("disk/state")
	_ = os.WriteFile(s.path("disk/filler"), make([]byte, 1<<20), 0o644)
	time.Sleep(2 * time.Second)
	output, code = s.try("run")
	refused(s, "no space left", output, code)
	metrics := s.read("metrics.prom")
	if s.read("disk/state") != before || strings.Contains(metrics, "last_pass") || !strings.Contains(metrics, "unprotected") {
		t.Error("the state changed, a heartbeat was sent, or no alert was:\n" + metrics)
	}
	lab.Must(t, os.Remove(s.path("disk/filler")))
	s.expect(0, "restart q", "run")
}

func TestRunawayExpressionsFailOnlyTheirQueues(t *testing.T) {
	s, broker := stalledSite(t, "", "true")
	rules := s.read("rules.toml")
	for i, when := range []string{`def f: f; f`, `def f: [f]; f`, `[range(1e12)]`, `"x" * 2e9`, `reduce range(99) as $_ ("x"; . + .)`, `[repeat(.)]`} {
		rules += fmt.Sprintf("[[rule]]\nmatch = 'r%d-.*'\nwhen = '%s'\n", i, when)
		for n := range 50 {
			broker.Set(fmt.Sprintf("r%d-%d", i, n), standin.Queue{})
		}
	}
	s.write("rules.toml", rules)
	output, code := s.try("run", "--json")
	if code != 0 || !strings.Contains(output, `"unknown": 300`) || len(s.events("q", journal.Restart)) != 1 {
		t.Errorf("exit %d:\n%.2000s", code, output)
	}
}

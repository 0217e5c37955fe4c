//go:build unix

package notify

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"protect/protect/journal"
	"protect/protect/testkit/lab"
	"protect/protect/testkit/standin"
)

// site is the built binary with a rules file. No output of it may hold the token.
type site struct {
	t           *testing.T
	binary, dir string
}

func newSite(t *testing.T, format string, args ...any) site {
	return site{t, lab.Build(t), filepath.Dir(lab.Write(t, filepath.Join(t.TempDir(), "rules.toml"), fmt.Sprintf(format, args...), 0o644))}
}

func (s site) protect(args ...string) (code int, output string) {
	cmd := exec.Command(s.binary, append(args, "--rules", s.dir+"/rules.toml")...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil || strings.Contains(string(out), "T0KEN") {
		s.t.Fatalf("%v\n%s", err, out)
	}
	return cmd.ProcessState.ExitCode(), string(out)
}

func (s site) must(want int, args ...string) string {
	s.t.Helper()
	code, out := s.protect(args...)
	if code != want {
		s.t.Fatalf("protect %v: exit code %d, want %d\n%.2000s", args, code, want, out)
	}
	return out
}

// receiver is a webhook that keeps the batches it accepts.
type receiver struct {
	fault   atomic.Pointer[http.HandlerFunc]
	batches chan batch
	address string
}

func newReceiver(t *testing.T) *receiver {
	return &receiver{batches: make(chan batch, 10), address: fmt.Sprint("127.0.0.1:", lab.Port(t))}
}

func (r *receiver) table(name string) string {
	return fmt.Sprintf("[notify.%s]\nwebhook = 'http://%s/send?access_token=%s'\naccepted = '.errcode == 0'\n", name, r.address, token)
}

func (r *receiver) listen(t *testing.T, fault http.HandlerFunc) {
	r.fault.Store(&fault)
	listener, err := net.Listen("tcp", r.address)
	lab.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() { _ = http.Serve(listener, r) }()
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	if fault := *r.fault.Load(); fault != nil {
		fault(w, request)
		return
	}
	var b batch
	_ = json.Unmarshal(body, &b)
	r.batches <- b
	fmt.Fprint(w, `{"errcode":0}`)
}

func TestAlertsArriveOnceAfterAnOutage(t *testing.T) {
	t.Parallel()
	broker := standin.StartBroker()
	defer broker.Close()
	sick, well := map[string]*receiver{}, newReceiver(t)
	tables := well.table("well")
	for _, name := range []string{"down", "slow", "broken", "refusing"} {
		sick[name] = newReceiver(t)
		tables += sick[name].table(name)
	}
	well.listen(t, nil)
	sick["slow"].listen(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	sick["broken"].listen(t, answer(500, "cannot POST URL"))
	sick["refusing"].listen(t, answer(200, `{"errcode":310000,"errmsg":"KEY is not valid"}`))
	s := newSite(t, "broker.main.url = %q\n%s[[rule]]\nmatch = '.*'\nfor = '0s'\nservers = ['local']\ncommand = 'true'", broker.URL, tables)

	broker.Set("lasting", standin.Queue{Messages: 50, Published: 50})
	broker.Set("brief", standin.Queue{Messages: 60, Published: 60})
	if out := s.must(1, "run"); strings.Count(out, "protect: notify.") != 4 || len(well.batches) != 1 || !strings.Contains(read(t, s.dir, "rules.log"), `"restart"`) {
		t.Fatalf("four receivers should fail, and hold up neither the fifth nor the restart:\n%s", out)
	}
	sick["slow"].fault.Store(new(answer(504, "")))
	broker.Set("brief", standin.Queue{Published: 60, Acks: 60})
	s.must(1, "run")
	if _, out := s.protect("status"); strings.Count(out, "2 alerts not delivered") != 4 {
		t.Errorf("status says:\n%s", out)
	}
	if kept := read(t, s.dir, "rules.state.json") + read(t, s.dir, "rules.log"); strings.Contains(kept, "T0KEN") {
		t.Error(kept)
	}

	sick["down"].listen(t, nil)
	for _, r := range sick {
		r.fault.Store(new(http.HandlerFunc))
	}
	s.must(0, "run")
	s.must(0, "run")
	for name, r := range sick {
		if len(r.batches) != 1 {
			t.Fatalf("%s got %d batches", name, len(r.batches))
		}
		b := <-r.batches
		if !maps.Equal(b.Counts, map[journal.Kind]int{journal.Stalled: 2, journal.Resolved: 1}) || !strings.Contains(b.Summary, "\nresolved brief") {
			t.Errorf("%s got %+v", name, b)
		}
	}
	if state := read(t, s.dir, "rules.state.json"); len(well.batches) != 2 || strings.Contains(state, "pending") {
		t.Errorf("the healthy receiver got %d batches; the state is %s", len(well.batches), state)
	}
	if out := s.must(0, "report", "--csv"); !strings.Contains(out, "main,/,brief,,1 stalled,1,0,1,") {
		t.Errorf("the report does not count the stall and its restart:\n%s", out)
	}
}

func TestFiveThousandStallsAreOneShortMessage(t *testing.T) {
	t.Parallel()
	broker, r := standin.StartBroker(), newReceiver(t)
	defer broker.Close()
	r.listen(t, nil)
	for i := range 5000 {
		broker.Set(fmt.Sprintf("AGME_PQC_E.0001.%04d.R001_001", i), standin.Queue{Messages: 50, Published: 50})
	}
	s := newSite(t, "broker.main.url = %q\n%s[[rule]]\nmatch = '.*'\nfor = '0s'", broker.URL, r.table("chat"))
	s.must(0, "run")
	s.must(0, "run")
	if len(r.batches) != 1 {
		t.Fatalf("%d batches", len(r.batches))
	}
	b := <-r.batches
	if len(b.Summary) > maxSummary || len(b.Events) != 5000 || b.Counts[journal.Stalled] != 5000 {
		t.Errorf("%d events, %v", len(b.Events), b.Counts)
	}
	command := b.Summary[strings.LastIndex(b.Summary, "\nprotect ")+len("\nprotect "):]
	if out, _ := exec.Command("sh", "-c", s.binary+" "+command).CombinedOutput(); !strings.Contains(string(out), "STALLED AGME") {
		t.Errorf("pasting the last line gave:\n%s", out)
	}
}

//go:build unix

package station

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"protect/protect/testkit/lab"
)

// chain builds station, province and nation with the files of examples/station. Only their
// addresses and folders are changed.
func (w world) chain(t *testing.T) {
	s := newStation(t, nil)
	examples := filepath.Join(lab.Root(), "examples/station")
	run := func(env []string, program string, args ...string) string {
		t.Helper()
		cmd := s.command(program, args...)
		cmd.Env = env
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %v\n%s", args, err, out)
		}
		return string(out)
	}
	run(w.national.CtlEnv(), examples+"/setup.sh", "national")
	run(w.CtlEnv(), examples+"/setup.sh", "province", w.national.AMQP)
	run(w.CtlEnv(), examples+"/setup.sh", "station", "57816")
	adapt := func(example, name string, changes ...string) {
		text, err := os.ReadFile(filepath.Join(examples, example))
		lab.Must(t, err)
		lab.Write(t, s.dir+"/"+name, strings.NewReplacer(changes...).Replace(string(text)), 0o644)
	}
	adapt("rules.toml", "rules.toml", "province:5672", w.AMQP, "/data/agme", s.dir)
	adapt("receive.toml", "province.toml", "province:5672", w.AMQP, "/data", s.dir)
	adapt("receive.toml", "national.toml", "province:5672", w.national.AMQP, "/data/", "national-", `"archive`, `"national-archive`)

	send := func(n int) {
		for range n {
			name := fmt.Sprintf("Z_AGME_I_57816_%s_O_MAT%d.xml", time.Now().UTC().Format(nameTime), len(s.dropped))
			s.drop(name, "<?xml version='1.0' encoding='GBK'?>\r\n<a>\xc6\xf8\xce\xc2</a>\r\n")
		}
		run(nil, w.binary, "send")
	}
	arrive := func(end, queue string) {
		lab.Eventually(t, patience, "the files in "+queue, func() bool {
			run(nil, w.binary, "receive", "province", "--rules", end+".toml", "--queue", queue, "--into", end)
			return len(contents(t, s.dir+"/"+end)) == len(s.dropped)
		})
		equal(t, contents(t, s.dir+"/"+end), s.dropped)
	}
	run(nil, w.binary, "send", "--status")
	send(2)
	arrive("national", "AGME_FROM_BEGY")

	w.national.API("DELETE", "queues/%2f/AGME_FROM_BEGY", "")
	send(50)
	var kept []struct {
		Key string `json:"routing_key"`
	}
	lab.Eventually(t, patience, "a message to be kept", func() bool {
		reply := w.national.API("POST", "queues/%2f/UNROUTED/get", `{"count":1,"ackmode":"ack_requeue_true","encoding":"auto"}`)
		return json.Unmarshal(reply, &kept) == nil && len(kept) == 1
	})
	equal(t, kept[0].Key, "E.0021.0002.R001")
	arrive("national", "UNROUTED")
	run(w.national.CtlEnv(), examples+"/setup.sh", "national")
	send(1)
	arrive("national", "AGME_FROM_BEGY")
	arrive("province", "AGME")
	if report := run(nil, w.binary, "report", "--stations", "--csv", "--rules", "province.toml"); !strings.Contains(report, ",53,53,0,") {
		t.Fatal(report)
	}

	lab.Write(t, s.dir+"/watchdog.toml", fmt.Sprintf(`
		broker.province.url = %q
		broker.national.url = %q
		[[rule]]
		queue = "AGME_FROM_BEGY"
		broker = "national"
		upstream = { broker = "province", queue = "AGME_TO_NATIONAL" }
		forward_within = "6s"`, w.URL, w.national.URL), 0o644)
	unforwarded := func() bool {
		send(1)
		time.Sleep(500 * time.Millisecond)
		return strings.Contains(run(nil, w.binary, "run", "--rules", "watchdog.toml"), "unforwarded")
	}
	for start := time.Now(); time.Since(start) < 8*time.Second; {
		equal(t, unforwarded(), false)
	}
	w.API("DELETE", "parameters/shovel/%2f/national", "")
	lab.Eventually(t, patience, "the watchdog to report unforwarded", unforwarded)
}

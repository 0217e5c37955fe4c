//go:build unix

package notify

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"protect/protect/journal"
	"protect/protect/testkit/lab"
)

type object = map[string]any

func promtool(t *testing.T, input string, args ...string) {
	cmd := exec.Command(lab.Need(t, "promtool", "prometheus"), args...)
	cmd.Stdin = strings.NewReader(input)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("promtool %v: %v\n%s", args, err, out)
	}
}

func written(t *testing.T, status *Status) string {
	file := load(t, "[notify.n]\ntextfile = 'p.prom'")
	lab.Must(t, Deliver(t.Context(), file, new(Outbox), status))
	return read(t, file.Dir, "p.prom")
}

func samples(text string) (lines []string) {
	for line := range strings.Lines(text) {
		if line[0] != '#' {
			lines = append(lines, line)
		}
	}
	return lines
}

func TestTextfile(t *testing.T) {
	down := journal.Event{Event: journal.Unknown, Broker: "b"}
	text := written(t, &Status{Time: noon, General: []journal.Event{down, down}, Queues: []Queue{
		{Broker: "b", Vhost: "/", Name: "lost", Verdict: journal.Unknown, Open: []journal.Kind{journal.Alert, journal.Stalled, journal.Alert}},
		{Broker: "c", Vhost: "/", Name: "fine", Verdict: journal.OK, Messages: new(int64(0)), Paused: true},
		{Broker: "c", Vhost: "/", Name: "private", Verdict: journal.OK, To: []string{"other"}},
	}})
	const want = `protect_last_pass_timestamp_seconds 1.7988912e+09
protect_alert{broker="b",vhost="",event="unknown"} 1
protect_queue_alert{broker="b",vhost="/",queue="lost",event="stalled"} 1
protect_queue_alert{broker="b",vhost="/",queue="lost",event="alert"} 1
protect_queue_verdict{broker="b",vhost="/",queue="lost",verdict="unknown"} 1
protect_queue_verdict{broker="c",vhost="/",queue="fine",verdict="ok"} 1
protect_queue_messages{broker="c",vhost="/",queue="fine"} 0
protect_queue_paused{broker="c",vhost="/",queue="fine"} 1
`
	if got := strings.Join(samples(text), ""); got != want {
		t.Error(got)
	}
	promtool(t, text, "check", "metrics")
}

func TestAFailedPassKeepsWhatPrometheusKnows(t *testing.T) {
	file := load(t, "[notify.n]\ntextfile = 'p.prom'")
	status := &Status{Time: noon, General: []journal.Event{{Event: journal.Held}}}
	for _, name := range awkwardNames {
		status.Queues = append(status.Queues, Queue{Name: name, Verdict: journal.Stalled, Open: []journal.Kind{journal.Stalled}})
	}
	lab.Must(t, Deliver(t.Context(), file, new(Outbox), status))
	before := read(t, file.Dir, "p.prom")
	for range 2 {
		failed := &Status{Time: minute(1), Failed: true, General: []journal.Event{{Event: journal.Unprotected}}}
		lab.Must(t, Deliver(t.Context(), file, new(Outbox), failed))
	}
	const alert = `protect_alert{broker="",vhost="",event="unprotected"} 1` + "\n"
	after := read(t, file.Dir, "p.prom")
	if strings.Count(after, alert) != 1 || strings.Replace(after, alert, "", 1) != before {
		t.Error(after)
	}
}

func TestAManualRestartIsNoHeartbeat(t *testing.T) {
	file := load(t, "[notify]\nn.textfile = 'p.prom'\nz = {zabbix = '127.0.0.1:%d', host = 'h'}", lab.Port(t))
	lab.Must(t, Deliver(t.Context(), file, queued(t, file, began(journal.RestartFailed, "q", 0)), nil))
	if written, _ := os.ReadDir(file.Dir); len(written) > 0 {
		t.Error(written)
	}
}

// The rules are fed the very lines of a textfile, and must give each name back unharmed.
func TestAlertRules(t *testing.T) {
	examples := filepath.Join(lab.Root(), "examples", "prometheus")
	promtool(t, "", "test", "rules", filepath.Join(examples, "alerts_test.yml"))

	status := &Status{Time: noon}
	var series, alerts []object
	for _, name := range awkwardNames {
		status.Queues = append(status.Queues, Queue{Broker: "b", Vhost: "/", Name: name, Verdict: journal.Unknown, Open: []journal.Kind{journal.Stalled}})
		alerts = append(alerts, object{
			"exp_labels":      object{"severity": "critical", "event": "stalled", "broker": "b", "vhost": "/", "queue": name},
			"exp_annotations": object{"summary": "stalled: queue " + strconv.Quote(name) + " on broker b"},
		})
	}
	text := written(t, status)
	promtool(t, text, "check", "metrics")
	for _, line := range samples(text)[1:] {
		series = append(series, object{"series": strings.TrimSuffix(line, " 1\n"), "values": "1"})
	}
	test, err := json.Marshal(object{"rule_files": []string{filepath.Join(examples, "alerts.yml")}, "tests": []object{{
		"interval": "1m", "input_series": series,
		"alert_rule_test": []object{{"eval_time": "0m", "alertname": "ProtectQueueBroken", "exp_alerts": alerts}},
	}}})
	lab.Must(t, err)
	promtool(t, "", "test", "rules", lab.Write(t, filepath.Join(t.TempDir(), "test.yml"), string(test), 0o644))
}

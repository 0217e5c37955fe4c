package notify

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"protect/protect/journal"
	"protect/protect/state"
)

// textfile replaces a file that node_exporter reads.
type textfile table

func (t textfile) Notify(_ context.Context, m Message) error {
	all := newMetrics()
	if m.status.Failed {
		all.keep(t.Textfile)
	} else {
		all.lastPass.set(float64(m.status.Time.Unix()))
	}
	all.addGeneral(m.status.General)
	all.addQueues(m.status.Queues)

	var written bytes.Buffer
	for _, g := range all.gauges {
		if len(g.Metric) == 0 {
			continue
		}
		if _, err := expfmt.MetricFamilyToText(&written, g.MetricFamily); err != nil {
			return err
		}
	}
	if err := state.WriteFile(t.Textfile, written.Bytes()); err != nil {
		return fmt.Errorf("cannot write %s: %w", t.Textfile, err)
	}
	return nil
}

type gauge struct{ *dto.MetricFamily }

// set adds a sample; labels are names and values in turn.
func (g gauge) set(value float64, labels ...string) {
	metric := &dto.Metric{Gauge: &dto.Gauge{Value: &value}}
	for pair := range slices.Chunk(labels, 2) {
		metric.Label = append(metric.Label, &dto.LabelPair{Name: &pair[0], Value: &pair[1]})
	}
	g.Metric = append(g.Metric, metric)
}

func (g gauge) has(labels ...string) bool {
	return slices.ContainsFunc(g.Metric, func(metric *dto.Metric) bool {
		var own []string
		for _, pair := range metric.Label {
			own = append(own, pair.GetName(), pair.GetValue())
		}
		return slices.Equal(own, labels)
	})
}

type metrics struct {
	gauges []gauge // all those below

	lastPass, general, alert, verdict, messages, paused gauge
}

func newMetrics() *metrics {
	m := &metrics{}
	define := func(name, help string) gauge {
		g := gauge{&dto.MetricFamily{Name: &name, Help: &help, Type: dto.MetricType_GAUGE.Enum()}}
		m.gauges = append(m.gauges, g)
		return g
	}
	m.lastPass = define("protect_last_pass_timestamp_seconds", "When the last pass ran.")
	m.general = define("protect_alert", "An open alert that is not about one queue.")
	m.alert = define("protect_queue_alert", "An alert that was raised and has not resolved.")
	m.verdict = define("protect_queue_verdict", "The verdict of the last pass.")
	m.messages = define("protect_queue_messages", "Messages in the queue; absent when unknown.")
	m.paused = define("protect_queue_paused", "The queue is paused.")
	return m
}

// keep takes over the samples of the last pass: Prometheus would take their absence for a recovery.
func (m *metrics) keep(path string) {
	written, _ := os.ReadFile(path) // with no earlier file there is nothing to keep
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(written))
	if err != nil {
		return
	}
	for _, g := range m.gauges {
		g.Metric = families[g.GetName()].GetMetric()
	}
}

func (m *metrics) addGeneral(open []journal.Event) {
	for _, e := range open {
		labels := []string{"broker", e.Broker, "vhost", e.Vhost, "event", string(e.Event)}
		if !m.general.has(labels...) { // one repeated series would spoil the whole file
			m.general.set(1, labels...)
		}
	}
}

func (m *metrics) addQueues(queues []Queue) {
	for _, q := range queues {
		labels := func(more ...string) []string {
			return append([]string{"broker", q.Broker, "vhost", q.Vhost, "queue", q.Name}, more...)
		}
		for _, kind := range kindNames(q.Open) {
			m.alert.set(1, labels("event", kind)...)
		}
		m.verdict.set(1, labels("verdict", string(q.Verdict))...)
		if q.Messages != nil {
			m.messages.set(float64(*q.Messages), labels()...)
		}
		if q.Paused {
			m.paused.set(1, labels()...)
		}
	}
}

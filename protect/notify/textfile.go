package notify

import (
	"bytes"
	"fmt"
	"slices"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"protect/protect/state"
)

type gauge struct{ *dto.MetricFamily }

// set adds a sample; labels are names and values in turn.
func (g gauge) set(value float64, labels ...string) {
	metric := &dto.Metric{Gauge: &dto.Gauge{Value: &value}}
	for pair := range slices.Chunk(labels, 2) {
		metric.Label = append(metric.Label, &dto.LabelPair{Name: &pair[0], Value: &pair[1]})
	}
	g.Metric = append(g.Metric, metric)
}

func metrics(status Status) (gauges []gauge) {
	define := func(name, help string) gauge {
		g := gauge{&dto.MetricFamily{Name: &name, Help: &help, Type: dto.MetricType_GAUGE.Enum()}}
		gauges = append(gauges, g)
		return g
	}
	define("protect_last_pass_timestamp_seconds", "When the last pass ran.").set(float64(status.Time.Unix()))
	var (
		general  = define("protect_alert", "An open alert that is not about one queue.")
		alert    = define("protect_queue_alert", "An alert that was raised and has not resolved.")
		verdict  = define("protect_queue_verdict", "The verdict of the last pass.")
		messages = define("protect_queue_messages", "Messages in the queue; absent when unknown.")
		paused   = define("protect_queue_paused", "The queue is paused.")
	)
	seen := map[[3]string]bool{} // one repeated series would spoil the whole file
	for _, e := range status.General {
		if series := [3]string{e.Broker, e.Vhost, string(e.Event)}; !seen[series] {
			seen[series] = true
			general.set(1, "broker", e.Broker, "vhost", e.Vhost, "event", string(e.Event))
		}
	}
	for _, q := range status.Queues {
		labels := func(more ...string) []string {
			return append([]string{"broker", q.Broker, "vhost", q.Vhost, "queue", q.Name}, more...)
		}
		for _, kind := range kindNames(q.Open) {
			alert.set(1, labels("event", kind)...)
		}
		verdict.set(1, labels("verdict", string(q.Verdict))...)
		if q.Messages != nil {
			messages.set(float64(*q.Messages), labels()...)
		}
		if q.Paused {
			paused.set(1, labels()...)
		}
	}
	return slices.DeleteFunc(gauges, func(g gauge) bool { return len(g.Metric) == 0 })
}

func writeTextfile(path string, status Status) error {
	var text bytes.Buffer
	for _, g := range metrics(status) {
		if _, err := expfmt.MetricFamilyToText(&text, g.MetricFamily); err != nil {
			return err
		}
	}
	if err := state.WriteFile(path, text.Bytes()); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return nil
}

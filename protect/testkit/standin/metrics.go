package standin

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
)

func (b *Broker) serveMetrics(w http.ResponseWriter, r *http.Request) {
	if b.intercepted(w, r) {
		return
	}
	if r.URL.Path != "/metrics/detailed" {
		http.NotFound(w, r)
		return
	}
	_, _ = w.Write(b.Exposition(r.URL.Query()["family"]))
}

// metric is one of a family. It has a value for each queue, or for each consumer.
type metric struct {
	name       string
	ofQueue    func(Queue) int64
	ofConsumer func(Consumer) int64
}

var families = map[string][]metric{
	"queue_coarse_metrics": {
		{name: "queue_messages_ready", ofQueue: func(q Queue) int64 { return q.Messages - q.held() }},
		{name: "queue_messages_unacked", ofQueue: Queue.held},
		{name: "queue_messages", ofQueue: func(q Queue) int64 { return q.Messages }},
		{name: "queue_process_reductions_total", ofQueue: func(Queue) int64 { return 8000 }},
	},
	"queue_consumer_count": {{name: "queue_consumers", ofQueue: func(q Queue) int64 { return int64(len(q.Consumers)) }}},
	"queue_delivery_metrics": {
		{name: "queue_messages_delivered_ack_total", ofQueue: func(q Queue) int64 { return q.Acks + q.held() }},
		{name: "queue_messages_redelivered_total", ofQueue: func(Queue) int64 { return 0 }},
		{name: "queue_messages_acked_total", ofQueue: func(q Queue) int64 { return q.Acks }},
	},
	"queue_exchange_metrics": {{name: "queue_exchange_messages_published_total", ofQueue: func(q Queue) int64 { return q.Published }}},
	"channel_metrics": {
		{name: "channel_consumers", ofConsumer: func(Consumer) int64 { return 1 }},
		{name: "channel_messages_unacked", ofConsumer: func(c Consumer) int64 { return c.Held }},
	},
	"channel_queue_metrics": {
		{name: "channel_messages_delivered_ack_total", ofConsumer: func(c Consumer) int64 { return c.Acks + c.Held }},
		{name: "channel_messages_acked_total", ofConsumer: func(c Consumer) int64 { return c.Acks }},
	},
}

// Exposition is what the metrics port answers for these families. As in RabbitMQ 3, an older version
// has no counters of queues and escapes no names.
func (b *Broker) Exposition(wanted []string) []byte {
	b.lock.Lock()
	defer b.lock.Unlock()
	old := strings.HasPrefix(b.settings.Version, "3.")
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	if old {
		escape = strings.NewReplacer()
	}
	var text bytes.Buffer
	for _, family := range wanted {
		if old && (family == "queue_delivery_metrics" || family == "queue_exchange_metrics") {
			continue
		}
		for _, m := range families[family] {
			fmt.Fprintf(&text, "# TYPE rabbitmq_detailed_%s untyped\n", m.name)
			for name, q := range b.queues {
				m.write(&text, escape.Replace(name), q)
			}
		}
	}
	fmt.Fprintf(&text, "rabbitmq_detailed_erlang_uptime_seconds %g\n", uptime.Seconds())
	fmt.Fprintf(&text, "rabbitmq_identity_info{rabbitmq_node=%q,rabbitmq_cluster=%[1]q} 1\n", nodeName)
	return text.Bytes()
}

func (m metric) write(text *bytes.Buffer, name string, q Queue) {
	if q.NoStats {
		return
	}
	if m.ofQueue != nil {
		fmt.Fprintf(text, "rabbitmq_detailed_%s{vhost=\"/\",queue=\"%s\"} %d\n", m.name, name, m.ofQueue(q))
		return
	}
	for i, c := range q.Consumers {
		fmt.Fprintf(text, "rabbitmq_detailed_%s{channel=\"%d of %s\",vhost=\"/\",queue=\"%[3]s\"} %d\n", m.name, i, name, m.ofConsumer(c))
	}
}

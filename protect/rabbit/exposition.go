package rabbit

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"math"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"protect/protect/reading"
)

const (
	detailedPrefix = "rabbitmq_detailed_"
	identityMetric = "rabbitmq_identity_info"
	uptimeMetric   = detailedPrefix + "erlang_uptime_seconds"
	depthMetric    = detailedPrefix + "queue_messages"
	consumerMetric = detailedPrefix + "queue_consumers"

	batchSize  = 64 << 10 // of the text that is parsed at once, so that memory stays small
	mostPoints = 2_000_000
)

var errNotMetrics = errors.New("the reply is not RabbitMQ's metrics, or was cut short")

// exposition is what the metrics port of one node showed.
type exposition struct {
	node, cluster string
	clusterID     string
	uptime        float64         // in seconds
	declared      map[string]bool // the metrics that the node has, even if it has no value for them
	points        [][]point       // one batch after the other
	count         int             // of the points
}

// point is one value of a metric that is in effects.
type point struct {
	effect                *effect
	vhost, queue, channel string
	value                 int64
}

// effect says what a metric adds to. A metric of a channel's work on a queue has counter.
type effect struct {
	queue   func(*portQueue, int64)
	channel func(*portChannel, int64)
	counter func(*reading.Counters, int64)
}

var effects = func() map[string]effect {
	all := map[string]effect{
		"queue_messages":           {queue: func(q *portQueue, n int64) { q.messages = n; q.depthReports++ }},
		"queue_consumers":          {queue: func(q *portQueue, n int64) { q.consumers = n; q.consumerReports++ }},
		"queue_messages_ready":     {queue: func(q *portQueue, n int64) { q.ready = n }},
		"queue_messages_unacked":   {queue: func(q *portQueue, n int64) { q.held = n }},
		"channel_consumers":        {channel: func(c *portChannel, n int64) { c.consumers = n; c.open = true }},
		"channel_messages_unacked": {channel: func(c *portChannel, n int64) { c.held = n }},
		"consumer_prefetch":        {channel: func(c *portChannel, n int64) { c.prefetch = n }},
		"channel_prefetch":         {channel: func(c *portChannel, n int64) { c.sharedPrefetch = n }},

		"queue_exchange_messages_published_total": {counter: func(c *reading.Counters, n int64) { c.Published += n }},
		"queue_messages_published_total":          {counter: func(c *reading.Counters, n int64) { c.Published += n }},
	}
	for name, add := range map[string]func(*reading.Counters, int64){
		"messages_acked_total":         func(c *reading.Counters, n int64) { c.Acked += n },
		"messages_redelivered_total":   func(c *reading.Counters, n int64) { c.Redelivered += n },
		"messages_delivered_ack_total": func(c *reading.Counters, n int64) { c.Delivered += n },
		"messages_delivered_total":     func(c *reading.Counters, n int64) { c.Delivered += n; c.AutoAcked += n },
		"get_total":                    func(c *reading.Counters, n int64) { c.Delivered += n; c.AutoAcked += n },
		"get_ack_total":                func(c *reading.Counters, n int64) { c.Delivered += n; c.Fetched += n },
	} {
		all["queue_"+name] = effect{counter: add}
		all["channel_"+name] = effect{counter: add}
	}
	return all
}()

// readExposition parses a node's reply. escaped says that the broker escapes its labels.
func readExposition(body io.Reader, escaped bool) (*exposition, error) {
	e := &exposition{declared: map[string]bool{}}
	var batch bytes.Buffer
	lines := bufio.NewScanner(body)
	lines.Buffer(make([]byte, batchSize), batchSize)
	for lines.Scan() {
		line := lines.Bytes()
		if declaration, found := bytes.CutPrefix(line, []byte("# TYPE "+detailedPrefix)); found {
			name, _, _ := bytes.Cut(declaration, []byte(" "))
			e.declared[string(name)] = true
		}
		if !worthParsing(line) || !escaped && ambiguous(line) {
			continue
		}
		batch.Write(line)
		batch.WriteByte('\n')
		if batch.Len() < batchSize {
			continue
		}
		if err := e.parse(&batch); err != nil {
			return nil, err
		}
	}
	// A node names itself after its queues, so a reply that has the name has all of them.
	if lines.Err() != nil || e.parse(&batch) != nil || e.node == "" {
		return nil, errNotMetrics
	}
	return e, nil
}

// worthParsing leaves out most of a reply: the metrics that are not used, and the zeros that add nothing.
func worthParsing(line []byte) bool {
	name := line[:max(0, bytes.IndexAny(line, "{ "))]
	switch string(name) {
	case identityMetric, uptimeMetric, depthMetric, consumerMetric, detailedPrefix + "channel_consumers":
		return true
	}
	short, isDetailed := bytes.CutPrefix(name, []byte(detailedPrefix))
	_, used := effects[string(short)]
	return isDetailed && used && !bytes.HasSuffix(line, []byte("} 0"))
}

// ambiguous reports whether a name on the line has a backslash or a quote, which older brokers write
// as they are. Such a queue is left to the management API.
func ambiguous(line []byte) bool {
	labels := bytes.Count(line, []byte(`",`)) + bytes.Count(line, []byte(`"}`))
	quotes := bytes.Count(line, []byte(`"`))
	return bytes.ContainsRune(line, '\\') || quotes != 2*labels || labels != bytes.Count(line, []byte(`="`))
}

func (e *exposition) parse(batch *bytes.Buffer) error {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(batch)
	if err != nil {
		return errNotMetrics // the parser's error would quote the reply
	}
	for name, family := range families {
		points := make([]point, 0, len(family.GetMetric()))
		effect := effects[strings.TrimPrefix(name, detailedPrefix)]
		for _, metric := range family.GetMetric() {
			value := metric.GetUntyped().GetValue()
			switch {
			case name == identityMetric:
				e.node = label(metric, "rabbitmq_node")
				e.cluster = label(metric, "rabbitmq_cluster")
				e.clusterID = label(metric, "rabbitmq_cluster_permanent_id")
			case name == uptimeMetric:
				e.uptime = value
			case !math.IsNaN(value):
				points = append(points, point{
					effect: &effect, value: int64(value),
					vhost: label(metric, "vhost") + label(metric, "queue_vhost"), queue: label(metric, "queue"), channel: label(metric, "channel"),
				})
			}
		}
		e.points = append(e.points, points)
		e.count += len(points)
	}
	if e.count > mostPoints {
		return errors.New("the reply has more than the limit of 2,000,000 values")
	}
	return nil
}

func label(metric *dto.Metric, name string) string {
	for _, pair := range metric.GetLabel() {
		if pair.GetName() == name {
			return pair.GetValue()
		}
	}
	return ""
}

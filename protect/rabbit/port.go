package rabbit

import (
	"slices"
	"strings"

	"protect/protect/reading"
)

// port is what the metrics ports of all nodes showed together, for all vhosts.
type port struct {
	overview overview
	queues   map[place]*portQueue
	channels map[string]*portChannel // only where the management API shows none
	counted  bool                    // its queues have their counters
	reported int                     // the number of queues that are clear
}

type place struct{ vhost, name string }

type portQueue struct {
	messages, ready, held, consumers int64
	depthReports, consumerReports    int // the number of nodes that gave each

	counters  reading.Counters             // the queue's own, since RabbitMQ 4.0
	byChannel map[string]*reading.Counters // what each channel has done with it
}

type portChannel struct {
	open                     bool // the counters of a closed one stay for up to two minutes
	consumers, held          int64
	prefetch, sharedPrefetch int64
	counters                 reading.Counters // for all its queues
}

// clear reports whether exactly one node speaks for the queue. Two do for a while after its leader has moved.
func (q *portQueue) clear() bool { return q != nil && q.depthReports == 1 && q.consumerReports == 1 }

// add takes in what one node showed. A queue's counters are kept where its channels are, so they are summed.
func (p *port) add(e *exposition) {
	hasChannels := p.overview.DisableStats && !p.overview.modern() && e.declared["channel_messages_acked_total"]
	hasOwn := e.declared["queue_messages_acked_total"] && e.declared["queue_exchange_messages_published_total"]
	p.counted = p.counted && (hasOwn || hasChannels)
	for _, batch := range e.points {
		for _, point := range batch {
			p.addPoint(point, e.node)
		}
	}
}

func (p *port) addPoint(point point, node string) {
	channel := point.channel + " on " + node // a process has the same name on every node
	switch {
	case point.effect.channel != nil:
		point.effect.channel(entry(p.channels, channel), point.value)
	case point.effect.queue != nil:
		point.effect.queue(entry(p.queues, place{point.vhost, point.queue}), point.value)
	case point.channel == "":
		point.effect.counter(&entry(p.queues, place{point.vhost, point.queue}).counters, point.value)
	default:
		q := entry(p.queues, place{point.vhost, point.queue})
		if q.byChannel == nil {
			q.byChannel = map[string]*reading.Counters{}
		}
		point.effect.counter(entry(q.byChannel, channel), point.value)
		point.effect.counter(&entry(p.channels, channel).counters, point.value)
	}
}

func entry[K comparable, V any](all map[K]*V, key K) *V {
	if all[key] == nil {
		all[key] = new(V)
	}
	return all[key]
}

// countersOf returns a queue's counters. Before RabbitMQ 4.0 they are the sums of its channels', which
// fall when a closed channel is forgotten. That could cancel the work of the next channel, so the sums
// are a series only while the same closed channels are in them.
func (p *port) countersOf(q *portQueue) *reading.Counters {
	if p.overview.modern() {
		counters := q.counters
		counters.Series = "port"
		return &counters
	}
	var sum reading.Counters
	var closed []string
	for name, counters := range q.byChannel {
		sum = combine(sum, *counters, 1)
		if !p.channels[name].open && counters.Acked+counters.AutoAcked > 0 {
			closed = append(closed, name)
		}
	}
	slices.Sort(closed)
	sum.Series = "channels " + strings.Join(closed, " ")
	return &sum
}

// combine adds b to a, or with a sign of -1 takes it away. The series is a's.
func combine(a, b reading.Counters, sign int64) reading.Counters {
	a.Published += sign * b.Published
	a.Delivered += sign * b.Delivered
	a.Redelivered += sign * b.Redelivered
	a.Acked += sign * b.Acked
	a.AutoAcked += sign * b.AutoAcked
	a.Fetched += sign * b.Fetched
	return a
}

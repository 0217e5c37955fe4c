package rabbit

import (
	"context"
	"maps"
	"slices"
	"sync"

	"protect/protect/reading"
)

// More consumers that cannot be seen would tell nothing more.
const mostUnseen = 1000

// supplyFromPort stands in for the statistics of a broker that has switched them off.
func (r *reader) supplyFromPort(ctx context.Context) {
	r.countsAllByPort = true
	r.statistics.NoCounters = !r.port.counted
	hasCelery := sync.OnceValue(func() bool { return !r.lacksCeleryExchange(ctx) })
	for name, q := range r.queues {
		shown := r.port.queues[place{r.vhost, name}]
		if q.JSON == nil || !shown.clear() {
			continue
		}
		maps.Copy(q.JSON, r.portJSON(name, shown))
		if r.port.counted {
			q.JSON["message_stats"] = statsOf(*r.port.countersOf(shown))
		}
		r.take(q, q.JSON, false)
		if r.port.counted && q.needsWork() {
			q.Consumers = r.port.consumersOf(shown, hasCelery)
			q.ConsumersRead = true
		}
	}
}

func statsOf(c reading.Counters) Object {
	return Object{
		"publish": float64(c.Published), "ack": float64(c.Acked), "redeliver": float64(c.Redelivered),
		"deliver_get": float64(c.Delivered), "deliver": float64(c.Delivered - c.AutoAcked - c.Fetched),
		"deliver_no_ack": float64(c.AutoAcked), "get": float64(c.Fetched),
	}
}

// consumersOf finds a queue's consumers in the channels that it has delivered to. The port names
// neither their addresses nor their clients.
func (p *port) consumersOf(q *portQueue, vhostHasCelery func() bool) (consumers []reading.Consumer) {
	unexplained := q.consumers
	for _, name := range slices.Sorted(maps.Keys(q.byChannel)) {
		work, channel := q.byChannel[name], p.channels[name]
		if channel.consumers == 0 || work.Delivered == work.Fetched || int64(len(consumers)) == q.consumers {
			continue
		}
		consumer := reading.Consumer{
			ID: name, AutoAck: work.AutoAcked == work.Delivered,
			Channel: &reading.Channel{Name: name, Shared: channel.consumers > 1, Held: channel.held, Counters: channel.counters},
		}
		// Celery limits its channel and not its consumers, which RabbitMQ 4 shows as no limit at all.
		if channel.prefetch == 0 && (channel.sharedPrefetch > 0 || vhostHasCelery()) {
			consumer.Client = reading.Celery
		}
		consumers = append(consumers, consumer)
		unexplained -= channel.consumers
	}
	if unexplained > 0 { // they have had no delivery yet, or have no channel, as with AMQP 1.0
		unseen := reading.Consumer{Uncounted: p.overview.modern()}
		consumers = append(consumers, slices.Repeat([]reading.Consumer{unseen}, int(min(unexplained, mostUnseen)))...)
	}
	return consumers
}

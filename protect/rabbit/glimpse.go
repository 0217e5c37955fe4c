package rabbit

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"protect/protect/reading"
	"protect/protect/rules/expr"
)

// The fields that the metrics port gives exactly as the management API does.
var portFields = []string{"name", "vhost", "messages", "messages_ready", "messages_unacknowledged", "consumers"}

func onPort(fields []expr.Field) bool {
	return !slices.ContainsFunc(fields, func(field expr.Field) bool { return !slices.Contains(portFields, field[0]) })
}

// consultPort reads the metrics port, if there is one. After a fault the reading does without it.
func (r *reader) consultPort(ctx context.Context, wanted purpose) error {
	if len(r.client.metrics) == 0 || r.fault != nil {
		return nil
	}
	shown, err := r.client.readPort(ctx, wanted)
	if errors.As(err, &errBroker{}) {
		return err
	}
	r.port = shown
	r.fault = err
	if err == nil {
		r.statistics = shown.overview.statistics()
	}
	return nil
}

// surveyByPort takes the outline of every queue from the port, which costs the broker about a
// twentieth of a listing.
func (r *reader) surveyByPort(ctx context.Context) error {
	err := r.consultPort(ctx, purpose{depths: true, counters: r.want.Any.Arrivals || r.want.Busy > fewQueues})
	if err == nil && r.port != nil && !r.port.counted && r.port.overview.modern() && r.manyBusy() {
		err = r.consultPort(ctx, purpose{depths: true, counters: true})
	}
	switch {
	case err != nil:
		return err
	case r.port == nil:
		return r.list(ctx, r.likelyDetail())
	case r.statistics.NoDepths: // the listing is then cheap, and readStatistics adds the numbers
		return r.list(ctx, detailed)
	}
	r.countsAllByPort = r.manyBusy()
	for at, shown := range r.port.queues {
		if at.vhost == r.vhost && shown.clear() {
			r.glimpse(at.name, nil)
		}
	}
	undescribed := r.where(func(q *queue) bool { return q.lacksDetail() && r.port.overview.modern() && r.portSuffices(q) })
	if r.portMayLackQueues() || len(undescribed) > fewQueues {
		return r.listDeclared(ctx)
	}
	return nil
}

func (r *reader) manyBusy() bool {
	busy := 0
	for at, shown := range r.port.queues {
		if at.vhost != r.vhost || shown.messages == 0 {
			continue
		}
		if need, _ := r.want.Need(at.name); need.Work {
			busy++
		}
	}
	return busy > fewQueues
}

// portMayLackQueues reports whether the management API must say which queues exist. A queue that has
// crashed or has no leader is not on the port, and the port says nothing of a wrong vhost.
func (r *reader) portMayLackQueues() bool {
	isAbsent := func(name string) bool { return !r.port.queues[place{r.vhost, name}].clear() }
	return r.port.reported != r.port.overview.Totals.Queues || len(r.queues) == 0 || slices.ContainsFunc(r.want.Names, isAbsent)
}

// listDeclared lists the queues as they were declared, without statistics: a tenth of a listing's cost.
func (r *reader) listDeclared(ctx context.Context) error {
	query := columns(slices.Concat(stateColumns, traitColumns)...)
	query.Set("disable_stats", "true")
	listed, err := r.client.list(ctx, r.vhost, query)
	if err != nil {
		return err
	}
	clear(r.queues)
	r.unwanted = nil
	for name, declared := range listed {
		if !r.port.overview.modern() {
			declared = nil // it lacks the queue's policy
		}
		r.glimpse(name, declared)
	}
	return nil
}

// glimpse reads a queue from the port, and from its declaration if that is known.
func (r *reader) glimpse(name string, declared Object) {
	q := r.add(name)
	if q == nil {
		r.unwanted = append(r.unwanted, name)
		return
	}
	shown := r.port.queues[place{r.vhost, name}]
	if !shown.clear() {
		return
	}
	object := r.portJSON(name, shown)
	maps.Copy(object, declared)
	r.take(q, object, false)
	switch {
	case !onPort(q.need.Fields) || q.need.Arrivals && q.Counters == nil || q.need.Traits && declared == nil:
		q.detail = unread
	case declared != nil && q.Counters != nil && onPort(q.need.BusyFields):
		q.detail = detailed
	default:
		q.detail = outline
	}
}

// portSuffices reports whether the port has all that is wanted of a queue but its declaration.
func (r *reader) portSuffices(q *queue) bool {
	if q.busy() {
		return onPort(q.need.Fields) && onPort(q.need.BusyFields) && q.Counters != nil
	}
	return onPort(q.need.Fields)
}

func (r *reader) portJSON(name string, shown *portQueue) Object {
	return Object{
		"name": name, "vhost": r.vhost, "consumers": float64(shown.consumers), "messages": float64(shown.messages),
		"messages_ready": float64(shown.ready), "messages_unacknowledged": float64(shown.held),
	}
}

// countByPort gives a queue the port's counters, with the depths that go with them. A queue whose
// arrivals are watched always has those, so that it stays on one series whether it is busy or not.
// Any other has them only while too many are busy to ask the management API about each.
func (r *reader) countByPort(q *queue) {
	if r.port == nil || !r.port.counted || !q.need.Arrivals && !r.countsAllByPort {
		return
	}
	shown := r.port.queues[place{r.vhost, q.name}]
	if !shown.clear() {
		return
	}
	q.Counters = r.port.countersOf(shown)
	q.Messages = shown.messages
	q.Ready = shown.ready
	q.Held = shown.held
}

// supplyFromPort stands in for the statistics of a broker that has switched them off.
func (r *reader) supplyFromPort() {
	r.countsAllByPort = true
	r.statistics.NoCounters = !r.port.counted
	hasCelery := false
	for at := range r.port.queues {
		hasCelery = hasCelery || at.vhost == r.vhost && strings.HasSuffix(at.name, ".pidbox")
	}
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
func (p *port) consumersOf(q *portQueue, vhostHasCelery bool) (consumers []reading.Consumer) {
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
		if channel.prefetch == 0 && (channel.sharedPrefetch > 0 || vhostHasCelery && p.overview.modern()) {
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

const mostUnseen = 1000

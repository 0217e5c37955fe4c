package rabbit

import (
	"context"
	"maps"
	"slices"

	"protect/protect/rules/expr"
)

// The fields that the metrics port gives exactly as the management API does.
var portFields = []string{"name", "vhost", "messages", "messages_ready", "messages_unacknowledged", "consumers"}

func onPort(fields []expr.Field) bool {
	return !slices.ContainsFunc(fields, func(field expr.Field) bool { return !slices.Contains(portFields, field[0]) })
}

// consultPort reads the metrics port, if there is one. After a fault the reading does without it.
func (r *reader) consultPort(ctx context.Context, wanted purpose) {
	if len(r.client.metrics) == 0 || r.fault != nil {
		return
	}
	r.port, r.fault = r.client.readPort(ctx, wanted)
	if r.fault == nil {
		r.statistics = r.port.overview.statistics()
	}
}

// surveyByPort takes the outline of every queue from the port, which costs the broker about a
// twentieth of a listing.
func (r *reader) surveyByPort(ctx context.Context) error {
	r.consultPort(ctx, purpose{depths: true, counters: r.want.Any.Arrivals || r.want.Busy > fewQueues})
	if r.port != nil && !r.port.counted && r.port.overview.modern() && r.manyBusy() {
		r.consultPort(ctx, purpose{depths: true, counters: true})
	}
	switch {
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
		if at.vhost != r.vhost || shown.messages == 0 && (shown.consumers > 0 || len(r.want.Any.Fields) == 0) {
			continue
		}
		if need, _ := r.want.Need(at.name); need.Work && (shown.messages > 0 || len(need.Fields) > 0) {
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

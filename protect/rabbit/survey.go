package rabbit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"protect/protect/reading"
)

// Up to this many queues are cheaper to ask for one by one than to list a large vhost.
const fewQueues = 200

// A listing takes about as long for this many queues as a request for one does.
const listedPerRequest = 8

// readQueues finds the queues and reads their own numbers.
func (r *reader) readQueues(ctx context.Context) error {
	if err := r.survey(ctx); err != nil {
		return err
	}
	r.lookCloser(ctx)
	unlistable := r.where((*queue).lacksWhole)
	for i, err := range each(ctx, unlistable, r.show) {
		unlistable[i].failure = unshown(err)
	}
	return r.readStatistics(ctx)
}

// survey finds out which of the wanted queues exist, and reads at least their outline.
func (r *reader) survey(ctx context.Context) error {
	if r.want.Others || len(r.want.Names) > fewQueues {
		return r.surveyByPort(ctx)
	}
	if r.want.Any.Arrivals { // its counters must be of the same series as in a wide reading
		r.consultPort(ctx, purpose{counters: true})
	}
	for _, name := range r.want.Names {
		r.add(name)
	}
	named := slices.Collect(maps.Values(r.queues))
	late, failed := r.showQuickly(ctx, named)
	if len(late) == 0 && len(failed) == 0 {
		return nil
	}
	for q, err := range failed {
		q.failure = unshown(err)
	}
	// The listing also tells a missing queue from a missing vhost, and a broken queue from a broken broker.
	level := outline
	if len(late) > 0 {
		level = detailed
	}
	err := r.list(ctx, level)
	if err == nil || len(late)+len(failed) == len(named) {
		return err
	}
	for q := range failed {
		q.failure = err
	}
	for i, err := range each(ctx, late, r.show) { // the vhost may be too large to list
		late[i].failure = err
	}
	return nil
}

// likelyDetail saves a second listing where many queues will turn out to be busy.
func (r *reader) likelyDetail() detail {
	busy := r.want.Busy
	if len(r.want.Any.Fields) > 0 {
		if r.want.Others {
			return detailed
		}
		for _, name := range r.want.Names {
			if need, _ := r.want.Need(name); len(need.Fields) > 0 {
				busy++
			}
		}
	}
	if busy > fewQueues {
		return detailed
	}
	return outline
}

// lookCloser reads the detail of the busy queues. If they are few, that brings their consumers too.
func (r *reader) lookCloser(ctx context.Context) {
	closer := r.where(func(q *queue) bool {
		return q.detail < whole && !q.lacksWhole() && (q.lacksDetail() || q.lacksConsumers())
	})
	few := max(fewQueues, (len(r.queues)+len(r.unwanted))/listedPerRequest)
	if len(closer) > fewQueues { // their consumers are cheaper to list
		closer = slices.DeleteFunc(closer, func(q *queue) bool { return !q.lacksDetail() })
	}
	mayBeGone := false
	if len(closer) <= few {
		_, failed := r.showQuickly(ctx, closer)
		for q, err := range failed {
			if q.lacksDetail() || q.needsWork() {
				q.failure = unshown(err)
				mayBeGone = mayBeGone || errors.Is(err, ErrNotFound)
			}
		}
	}
	lacking := slices.DeleteFunc(closer, func(q *queue) bool { return !q.lacksDetail() })
	if len(lacking) == 0 && !mayBeGone {
		return
	}
	if err := r.list(ctx, detailed); err != nil {
		for _, q := range lacking {
			q.failure = err
		}
	}
}

func unshown(err error) error {
	if errors.Is(err, ErrNotFound) || errors.Is(err, ErrInternal) {
		return fmt.Errorf("the broker lists the queue but cannot show it, as when its node is down (%w)", err)
	}
	return err
}

// add returns the queue of that name, or nil if it is not wanted.
func (r *reader) add(name string) *queue {
	if q := r.queues[name]; q != nil {
		return q
	}
	need, wanted := r.want.Need(name)
	if !wanted {
		return nil
	}
	r.queues[name] = &queue{name: name, need: need}
	return r.queues[name]
}

// take reads a queue's JSON. counted says whether message_stats was asked for.
func (r *reader) take(q *queue, object Object, counted bool) {
	q.Queue = reading.FromJSON(object, counted)
	r.countByPort(q)
}

// show reads a queue with a request of its own.
func (r *reader) show(ctx context.Context, _ int, q *queue) error {
	object, err := r.client.Queue(ctx, r.vhost, q.name)
	if err == nil {
		r.take(q, object, true)
		q.detail = whole
	}
	return err
}

func (r *reader) showQuickly(ctx context.Context, queues []*queue) (late []*queue, failed map[*queue]error) {
	return quickly(ctx, r.client.patience, queues, r.show)
}

// list reads all the queues that have not been shown, and forgets those that do not exist.
func (r *reader) list(ctx context.Context, level detail) error {
	columns := columnsFor(r.want.Any, level)
	listed, err := r.client.Queues(ctx, r.vhost, columns)
	if err != nil {
		return err
	}
	counted := hasCounters(columns)
	maps.DeleteFunc(r.queues, func(name string, q *queue) bool { return listed[name] == nil && q.detail < whole })
	r.unwanted = nil
	for name, object := range listed {
		q := r.add(name)
		if q == nil {
			r.unwanted = append(r.unwanted, name)
		} else if q.detail < whole {
			r.take(q, object, counted)
			q.detail = level
		}
	}
	return nil
}

// readStatistics finds out whether absent numbers are absent by the broker's configuration, and then
// takes them from where they can be had.
func (r *reader) readStatistics(ctx context.Context) (err error) {
	if r.port == nil && r.lacksNumbers() {
		r.statistics, err = r.client.Statistics(ctx)
	}
	if err == nil && r.port == nil && r.statistics.NoDepths {
		r.consultPort(ctx, purpose{depths: true})
	}
	if err != nil || !r.statistics.NoDepths {
		return err
	}
	if r.port != nil {
		r.supplyFromPort(ctx)
	}
	depthless := r.where(func(q *queue) bool { return q.JSON != nil && q.JSON["messages"] == nil })
	if len(depthless) == 0 {
		return nil
	}
	totals, err := r.client.totals(ctx, r.vhost)
	for _, q := range depthless {
		maps.Copy(q.JSON, totals[q.name])
		q.Queue = reading.FromJSON(q.JSON, false)
	}
	return err
}

func (r *reader) lacksNumbers() bool {
	anyDepth, countersMatter := false, false
	for _, q := range r.queues {
		if q.JSON["message_stats"] != nil {
			return false
		}
		anyDepth = anyDepth || q.JSON["messages"] != nil
		countersMatter = countersMatter || q.busy() || q.need.Arrivals
	}
	return len(r.queues) > 0 && (!anyDepth || countersMatter)
}

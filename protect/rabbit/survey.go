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

// readQueues finds the queues and reads their own numbers.
func (r *reader) readQueues(ctx context.Context) error {
	if err := r.survey(ctx); err != nil {
		return err
	}
	r.lookCloser(ctx)
	unlistable := r.where((*queue).lacksWhole)
	for i, err := range each(ctx, unlistable, r.show) {
		unlistable[i].failure = err
	}
	return r.readStatistics(ctx)
}

// survey finds out which of the wanted queues exist, and reads at least their outline.
func (r *reader) survey(ctx context.Context) error {
	if r.want.Others || len(r.want.Names) > fewQueues {
		return r.list(ctx, r.likelyDetail())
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
	err := r.list(ctx, detailed)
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
	mayBeGone := false
	if len(closer) <= fewQueues {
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

// show reads a queue with a request of its own.
func (r *reader) show(ctx context.Context, q *queue) error {
	object, err := r.client.Queue(ctx, r.vhost, q.name)
	if err == nil {
		q.Queue = reading.FromJSON(object, true)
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
			q.Queue = reading.FromJSON(object, counted)
			q.detail = level
		}
	}
	return nil
}

// readStatistics finds out whether absent numbers are absent by the broker's configuration.
func (r *reader) readStatistics(ctx context.Context) error {
	anyDepth, countersMatter := false, false
	for _, q := range r.queues {
		if q.JSON["message_stats"] != nil {
			return nil
		}
		anyDepth = anyDepth || q.JSON["messages"] != nil
		countersMatter = countersMatter || q.busy() || q.need.Arrivals
	}
	if len(r.queues) == 0 || anyDepth && !countersMatter {
		return nil
	}
	var err error
	r.statistics, err = r.client.Statistics(ctx)
	if err != nil || !r.statistics.NoDepths {
		return err
	}
	totals, err := r.client.Totals(ctx, r.vhost)
	for name, q := range r.queues {
		if q.JSON != nil {
			maps.Copy(q.JSON, totals[name])
			q.Queue = reading.FromJSON(q.JSON, false)
		}
	}
	return err
}

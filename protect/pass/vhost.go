package pass

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"protect/protect/decide"
	"protect/protect/rabbit"
	"protect/protect/rules"
	"protect/protect/rules/expr"
)

// Up to this many queues are cheaper to ask for one by one than to list a large vhost.
const fewQueues = 200

// vhostReader asks for as little as will do, because the broker's time is nearly all of a
// pass: depths first, then counters and consumers only where messages wait.
type vhostReader struct {
	*demand
	*decide.Snapshot
	file      *rules.File
	client    *rabbit.Client
	vhost     string
	whole     map[string]bool // queues whose JSON is complete
	consumers map[string][]rabbit.Consumer
}

func (v *vhostReader) read(ctx context.Context) (err error) {
	v.whole, v.consumers = map[string]bool{}, map[string][]rabbit.Consumer{}
	switch {
	case !v.list && len(v.names) <= fewQueues:
		err = v.readWhole(ctx, slices.Collect(maps.Keys(v.names)))
	case v.manyBusy:
		err = v.readAllBusy(ctx)
	default:
		err = v.readListing(ctx, v.always)
	}
	if err != nil {
		return err
	}
	var watched []rules.Watch
	if v.watchedIn != nil {
		watched = v.watchedIn(maps.Keys(v.Queues))
	}
	busy, err := v.readBusy(ctx, watched)
	if err != nil {
		return err
	}
	if err := v.readStatistics(ctx, len(busy) > 0 || v.flow); err != nil {
		return err
	}
	if len(busy) > 0 || v.flow {
		v.Alarm, _ = v.client.Alarms(ctx) // only ever adds to a reason
	}
	if v.explain {
		busy = watched
	}
	return v.readConsumers(ctx, slices.DeleteFunc(busy, func(w rules.Watch) bool { return v.Queues[w.ID.Name].JSON == nil }))
}

// listable reports whether a listing has all that the rule reads.
func listable(r *rules.Rule) bool {
	return !slices.ContainsFunc(r.Expressions(), func(e rules.Expression) bool {
		return e.ReadsAll || slices.ContainsFunc(e.Fields, func(f expr.Field) bool { return !rabbit.Listable(f[0]) })
	})
}

// readAllBusy lists counters and consumers for every queue.
func (v *vhostReader) readAllBusy(ctx context.Context) (err error) {
	if err = v.readListing(ctx, slices.Concat(v.always, v.whenBusy)); err == nil {
		v.consumers, err = v.client.Consumers(ctx, v.vhost)
	}
	return err
}

func (v *vhostReader) readListing(ctx context.Context, needs decide.Needs) error {
	var columns []string
	for _, field := range needs {
		inWhole := len(field) > 1 && slices.ContainsFunc(needs, func(f expr.Field) bool { return slices.Equal(f, field[:1]) })
		if column := field.String()[1:]; !inWhole && !slices.Contains(columns, column) {
			columns = append(columns, column)
		}
	}
	queues, err := v.client.Queues(ctx, v.vhost, columns)
	v.Queues = make(map[string]decide.Queue, len(queues))
	for name, object := range queues {
		v.Queues[name] = decide.Queue{JSON: object}
	}
	return err
}

func (v *vhostReader) readWhole(ctx context.Context, names []string) error {
	queues := make([]decide.Queue, len(names))
	listed := sync.OnceValues(func() (map[string]rabbit.Object, error) { return v.client.Names(ctx, v.vhost) })
	err := rabbit.Each(ctx, len(names), func(ctx context.Context, i int) (err error) {
		queues[i].JSON, err = v.client.Queue(ctx, v.vhost, names[i])
		if !errors.Is(err, rabbit.ErrNotFound) && !errors.Is(err, rabbit.ErrInternal) {
			return err
		}
		// If the broker can still list the queue, the trouble is that queue's alone.
		all, listErr := listed()
		if all[names[i]] != nil {
			queues[i].Err = fmt.Errorf("the broker lists the queue but cannot show it, as when its node is down (%w)", err)
		}
		return listErr
	})
	for i, name := range names {
		if v.Queues[name] = queues[i]; queues[i].JSON == nil && queues[i].Err == nil {
			delete(v.Queues, name)
		}
		v.whole[name], v.consumers[name] = true, rabbit.ConsumersOf(queues[i].JSON)
	}
	return err
}

// readBusy completes the listed queues that need more, and returns the busy ones.
func (v *vhostReader) readBusy(ctx context.Context, watched []rules.Watch) (busy []rules.Watch, err error) {
	now := time.Now()
	isBusy := func(w rules.Watch) bool {
		queue, exists := v.Queues[w.ID.Name]
		return exists && decide.Busy(w.Rule, queue, now)
	}
	var more, unlisted []string
	for _, w := range watched {
		switch _, exists := v.Queues[w.ID.Name]; {
		case !exists || v.whole[w.ID.Name]:
		case !listable(w.Rule):
			unlisted = append(unlisted, w.ID.Name)
		case !v.manyBusy && isBusy(w):
			more = append(more, w.ID.Name)
		}
	}
	if len(more) > fewQueues {
		more, err = nil, v.readAllBusy(ctx)
	}
	if err == nil {
		err = v.readWhole(ctx, append(more, unlisted...))
	}
	for _, w := range watched {
		if isBusy(w) {
			busy = append(busy, w)
		}
	}
	return busy, err
}

// readStatistics finds out whether absent numbers are absent by the broker's configuration.
func (v *vhostReader) readStatistics(ctx context.Context, countersMatter bool) error {
	anyDepth, anyCounter := false, false
	for _, queue := range v.Queues {
		anyDepth, anyCounter = anyDepth || queue.HasDepth(), anyCounter || queue.JSON["message_stats"] != nil
	}
	if len(v.Queues) == 0 || anyCounter || anyDepth && !countersMatter {
		return nil
	}
	statistics, err := v.client.Statistics(ctx)
	if v.NoCounters = statistics.NoCounters; err != nil || !statistics.NoDepths {
		return err
	}
	totals, err := v.client.Totals(ctx, v.vhost)
	for name, queue := range v.Queues {
		if queue.JSON != nil {
			maps.Copy(queue.JSON, totals[name])
		}
	}
	return err
}

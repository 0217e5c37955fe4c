package rabbit

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// each calls ask for every item, a few at a time, and returns their errors. It takes at most half
// of the time that is left, so that a request that hangs does not spoil the rest of the reading.
func each[T any](ctx context.Context, items []T, ask func(ctx context.Context, i int, item T) error) []error {
	if deadline, limited := ctx.Deadline(); limited {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	errs := make([]error, len(items))
	var taken atomic.Int64
	var running sync.WaitGroup
	for range min(len(items), connections) {
		running.Go(func() {
			for i := taken.Add(1) - 1; i < int64(len(items)); i = taken.Add(1) - 1 {
				errs[i] = ask(ctx, int(i), items[i])
			}
		})
	}
	running.Wait()
	return errs
}

// quickly is each for requests that one listing can replace. When its patience runs out, it
// returns the items that are still unanswered as late.
func quickly[T comparable](
	ctx context.Context, patience time.Duration, items []T, ask func(context.Context, int, T) error,
) (late []T, failed map[T]error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if len(items) > connections { // else they all run at once, and no listing is faster
		defer time.AfterFunc(patience, cancel).Stop()
	}
	failed = map[T]error{}
	for i, err := range each(ctx, items, ask) {
		if errors.Is(err, context.Canceled) {
			late = append(late, items[i])
		} else if err != nil {
			failed[items[i]] = err
		}
	}
	return late, failed
}

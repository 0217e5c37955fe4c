package list

import (
	"cmp"
	"context"
	"slices"
	"time"

	"protect/protect/decide"
	"protect/protect/journal"
	"protect/protect/rules"
	"protect/protect/rules/expr"
	"protect/protect/tools/check"
)

const (
	firstBatch   = 16 // of backlogs, however long the listing took
	largestBatch = 48 // with their upstreams, still no more than one reading has samples for
	enough       = 1400 * time.Millisecond
	shortList    = 200 // in a longer one, the pace of an empty queue is not worth the broker's time
)

// concern says how much the broker's samples could change a row.
type concern int

const (
	none     concern = iota
	paceOnly         // they may show the queue's pace, and so its limit
	mayBeOld         // something may have lasted too long: a silence, an alert or a few messages
	mayStall
)

func (r *Row) concern() concern {
	queue := r.Queue()
	hasClock := queue.Waiting() > 0 && !queue.Stream || r.SilentAfter > 0 || r.Upstream.Name != "" || len(r.Alerts) > 0
	switch {
	case r.Messages == nil:
		return none
	case r.TimedBy == Untimed && r.Verdict == journal.Backlog:
		return mayStall
	case r.TimedBy == Untimed && hasClock:
		return mayBeOld
	case r.Limit().IsGuess():
		return paceOnly
	}
	return none
}

// MayBeStalled reports whether the row shows a backlog only because nothing timed it.
func (r *Row) MayBeStalled() bool { return r.concern() == mayStall }

// lookCloser judges rows again as check does, the most doubtful first, for as long as time allows.
func lookCloser(ctx context.Context, file *rules.File, rows []*Row, began time.Time) {
	doubtful := byConcern(rows)
	if len(doubtful) == 0 || time.Since(began) > enough && !doubtful[0].MayBeStalled() {
		return
	}
	state := check.ReadState(file) // again, since the first judgement has used it up
	if state.LastPass.IsZero() {
		file = withoutMetrics(file)
	}
	for size := firstBatch; size > 0 && len(doubtful) > 0; {
		batch := doubtful[:min(size, len(doubtful))]
		doubtful = doubtful[len(batch):]
		started := time.Now()
		if replace(batch, check.Queues(ctx, file, state, watchesOf(batch))) == 0 {
			// That broker keeps no samples.
			doubtful = slices.DeleteFunc(doubtful, func(r *Row) bool { return r.Broker == batch[0].Broker })
		}
		each := max(time.Since(started)/time.Duration(len(batch)), time.Microsecond)
		size = min(largestBatch, int((enough-time.Since(began))/each))
	}
}

// withoutMetrics saves reading the whole metrics port for each batch. That is only needed to compare
// its counters with those of a state.
func withoutMetrics(file *rules.File) *rules.File {
	plain := *file
	plain.Brokers = map[string]*rules.Broker{}
	for name, broker := range file.Brokers {
		plain.Brokers[name] = new(*broker)
		plain.Brokers[name].Metrics = nil
	}
	return &plain
}

func byConcern(rows []*Row) []*Row {
	groups := map[concern][]*Row{}
	for _, row := range rows {
		of := row.concern()
		groups[of] = append(groups[of], row)
	}
	if len(rows) > shortList {
		groups[paceOnly] = slices.DeleteFunc(groups[paceOnly], func(r *Row) bool { return *r.Messages == 0 })
	}
	delete(groups, none)
	for _, group := range groups {
		slices.SortStableFunc(group, func(a, b *Row) int {
			return cmp.Or(cmp.Compare(a.ackRate(), b.ackRate()), cmp.Compare(*b.Messages, *a.Messages))
		})
	}
	return slices.Concat(groups[mayStall], groups[mayBeOld], groups[paceOnly])
}

// ackRate is zero where the reading did not happen to bring it. It only says where to look first.
func (r *Row) ackRate() float64 {
	value, _ := expr.Field{"message_stats", "ack_details", "rate"}.In(r.Queue().JSON)
	rate, _ := value.(float64)
	return rate
}

func watchesOf(rows []*Row) (watches []rules.Watch) {
	for _, row := range rows {
		watches = append(watches, row.Watch)
	}
	return watches
}

func replace(rows []*Row, results []*check.Result) (replaced int) {
	for i, result := range results {
		if result.Messages == nil || len(result.Depths) == 0 { // it has gone, a request failed, or there are no samples
			continue
		}
		rows[i].Report = result.Report
		if !result.FromState && decide.Timeable(result.When) {
			rows[i].TimedBy = BySamples
		}
		replaced++
	}
	return replaced
}

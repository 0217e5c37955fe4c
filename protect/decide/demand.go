package decide

import (
	"cmp"
	"maps"
	"slices"

	"protect/protect/reading"
	"protect/protect/rules"
)

// readWork finds out whether the consumers have anything to do, and reads the numbers of their work.
func (r *round) readWork(f *facts) (next count, err error) {
	q, w := f.queue, &f.work
	when := r.evaluateWhen(f)
	f.values = append(f.values, when)
	if q.Counters != nil {
		next = countOf(*q.Counters, q.Held)
	}
	if f.Progress != nil {
		progress := rules.Expression{Key: "progress", Number: true, Expr: f.Progress}
		err = r.checkFields(f, progress)
		if q.Messages > 0 || r.alone {
			value := r.evaluate(f, progress)
			f.values = append(f.values, value)
			next.Own, next.HasOwn = value.Amount, true
			if q.Messages > 0 {
				err = value.Err
			}
		}
	}
	w.backlog = when.Truth
	w.waits = waiting(f) > 0 || w.backlog && q.Subscribed == 0
	switch {
	case w.waits && isDelayQueue(f):
		w.backlog, w.waits = false, false
		w.restNote = "this is a delay queue, which has no consumer by design"
	case w.waits && q.Ready == 0 && allCelery(q):
		w.waits = false
		w.restNote = "Celery holds them and has room for more, so they may be due later"
	}
	countersMatter := f.Progress == nil || readsOnlyCounters(f.Progress)
	w.unseen = w.waits && countersMatter && q.Subscribed != 0 && (q.Counters == nil || slices.ContainsFunc(q.Consumers, isInvisible))
	return next, cmp.Or(when.Err, err)
}

// waiting counts the messages that a consumer could take or holds. A stream keeps what was read,
// so only the rule can say what progress on one is.
func waiting(f *facts) int64 {
	if f.queue.Stream && f.Progress == nil {
		return 0
	}
	return f.queue.Waiting()
}

// evaluateWhen asks whether the messages that wait are a backlog. `.messages` also counts dead
// letters and a stream's history, so `when` must hold without those too.
func (r *round) evaluateWhen(f *facts) Value {
	e := rules.Expression{Key: "when", Expr: f.When}
	var v Value
	var withoutOthers bool
	if f.DefaultWhen() { // the usual case needs no JSON
		v = Value{Expression: e, Truth: f.queue.Messages > rules.DefaultBacklog}
		withoutOthers = waiting(f) > rules.DefaultBacklog
	} else {
		v = r.evaluate(f, e)
	}
	if !v.Truth || waiting(f) >= f.queue.Messages {
		return v
	}
	if !f.DefaultWhen() {
		queue := maps.Clone(f.queue.JSON)
		queue["messages"] = float64(waiting(f))
		withoutOthers, _ = e.Bool(queue, r.wall)
	}
	if !withoutOthers {
		v.Truth = false
		v.Note = "only messages that wait for a consumer count; dead letters and a stream's history do not"
	}
	return v
}

// isDelayQueue reports whether a queue that no rule names only keeps messages until they expire.
// Without a TTL of its own, it must show that messages leave by themselves.
func isDelayQueue(f *facts) bool {
	q := f.queue
	if f.Match == "" || q.Traits == nil || !q.Traits.DeadLetters || q.Subscribed > 0 || f.memory.Roll.Ever {
		return false
	}
	counters := cmp.Or(q.Counters, &reading.Counters{})
	if counters.Acked > 0 || counters.Delivered > counters.Fetched { // a person's look at a message is a fetch
		return false
	}
	return q.Traits.MessageTTL || !q.Traits.MaxLength && counters.Published > q.Messages+q.Messages/4
}

func usesAutoAck(c reading.Consumer) bool { return c.AutoAck }

func isCelery(c reading.Consumer) bool { return c.Client == reading.Celery }

func allCelery(q reading.Queue) bool {
	isOther := func(c reading.Consumer) bool { return !isCelery(c) }
	return len(q.Consumers) > 0 && !slices.ContainsFunc(q.Consumers, isOther)
}

func isInvisible(c reading.Consumer) bool { return c.Uncounted && c.Channel == nil && !c.Standby }

func hasUncounted(q reading.Queue) bool {
	return slices.ContainsFunc(q.Consumers, func(c reading.Consumer) bool { return c.Uncounted })
}

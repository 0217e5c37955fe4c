package decide

import (
	"maps"
	"slices"

	"protect/protect/journal"
	"protect/protect/reading"
	"protect/protect/rules"
	"protect/protect/text"
)

// Report is the verdict on one queue.
type Report struct {
	rules.Watch
	Verdict  journal.Kind
	Reason   string
	Messages *int64         // nil if unknown
	Findings []Finding      // worst first
	Raised   []journal.Kind // open alerts, also those that could not be judged this time
	Pause    *Pause
	Silence  Silence
	Values   []Value // of the rule's expressions
	Action   string  // what is done about a backlog or a stall, or why nothing is

	of *queueCase
}

func (c *queueCase) report() *Report {
	r := &Report{
		Watch: c.Watch, Messages: c.subject().messages, Pause: c.pause, Silence: c.flow.silence,
		Values: c.values, Action: c.action, of: c,
	}
	for _, f := range c.found {
		if f.shows() {
			r.Findings = append(r.Findings, *f)
		}
	}
	for _, f := range c.memory.Open {
		if f.alerts() && !slices.Contains(r.Raised, f.Kind) {
			r.Raised = append(r.Raised, f.Kind)
		}
	}
	r.Verdict, r.Reason = verdictOf(c.facts, r.Findings)
	return r
}

func verdictOf(f *facts, found []Finding) (journal.Kind, string) {
	for _, finding := range found {
		if finding.Kind.Has(journal.IsVerdict) {
			return finding.Kind, finding.Reason
		}
	}
	if f.sight == brokerDown {
		return journal.Unknown, "cannot read the broker: " + text.OneLine(f.problem)
	}
	if f.queue.Messages == 0 {
		return journal.OK, "the queue is empty"
	}
	messages := text.Count(f.queue.Messages, "message")
	switch {
	case f.queue.Stream:
		return journal.OK, "a stream with " + messages + " of history"
	case f.work.restNote != "":
		return journal.OK, messages + "; " + f.work.restNote
	case waiting(f) < f.queue.Messages:
		return journal.OK, messages + ", mostly dead letters or delayed ones, which no consumer can take"
	}
	return journal.OK, messages + ", not a backlog"
}

// Queue is the reading that was judged.
func (r *Report) Queue() reading.Queue { return r.of.queue }

// Limit is how long the queue may make no progress: now or, while nothing waits, once a consumer
// holds messages.
func (r *Report) Limit() Limit {
	if next, armed := r.of.stall.next(r.of.now); armed {
		return next.limit
	}
	h := queueHolder(r.of.facts)
	if !r.of.work.waits {
		h.mayBeInTask = r.of.queue.Subscribed != 0 || h.mayBeInTask
	}
	return limitFor(r.of.facts, h)
}

// BlindSpots lists the hangs that the broker could not show for this queue's consumers.
func (r *Report) BlindSpots() (spots []string) {
	consumers := r.of.queue.Consumers
	if slices.ContainsFunc(consumers, usesAutoAck) {
		spots = append(spots, "a consumer uses auto-ack: if it hangs and still takes messages, the broker counts them as done")
	}
	if slices.ContainsFunc(consumers, isInvisible) {
		spots = append(spots, "the broker does not count a consumer's work: if it hangs, a person is told and nothing is restarted")
	}
	return spots
}

// Open lists what the last pass left open, worst first, each with the time that it began.
func (m *Memory) Open() []journal.Event {
	events := []journal.Event{}
	add := func(id rules.ID, depth int64, open findings) {
		for _, f := range open {
			if f == nil || !f.shows() {
				continue
			}
			e := journal.Event{
				Time: m.Time(f.Since), Event: f.Kind, Name: f.Name, Reason: f.Reason,
				Broker: id.Broker, Vhost: id.Vhost, Queue: id.Name,
			}
			if f.Kind == journal.Backlog {
				e.Reason = text.Count(depth, "message")
			}
			events = append(events, e)
		}
	}
	for _, broker := range slices.Sorted(maps.Keys(m.General)) {
		add(rules.Place{Broker: broker}.ID(""), 0, m.General[broker])
	}
	m.Queues.each(func(id rules.ID, queue *queueMemory) {
		add(id, queue.Depth, queue.Open)
		for _, failed := range queue.Failed {
			events = append(events, journal.Event{
				Time: m.Time(failed.At), Event: journal.RestartFailed, Cause: failed.Cause,
				Broker: id.Broker, Vhost: id.Vhost, Queue: id.Name, Server: failed.Server, Reason: failed.Problem,
			})
		}
	})
	slices.SortStableFunc(events, func(a, b journal.Event) int { return a.Event.Compare(b.Event) })
	return events
}

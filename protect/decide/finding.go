package decide

import (
	"maps"
	"slices"

	"protect/protect/journal"
	"protect/protect/rules"
	"protect/protect/text"
)

// Finding is one thing that is wrong, or worth a line in the log.
type Finding struct {
	Kind   journal.Kind `json:"k"`
	Name   string       `json:"n,omitempty"` // of alerts.NAME
	Since  Stamp        `json:"s"`
	Reason string       `json:"w,omitempty"`
	Quiet  bool         `json:"q,omitempty"` // an unknown that has not lasted yet
}

func (f Finding) same(other Finding) bool { return f.Kind == other.Kind && f.Name == other.Name }

func (f Finding) isAlert() bool { return f.Kind != journal.Backlog && !f.Quiet }

func worstFirst(a, b Finding) int { return a.Kind.Compare(b.Kind) }

// subject is what findings are about: a queue, a broker, or protect itself.
type subject struct {
	id       rules.ID
	messages *int64
	notify   []string
	paused   bool
}

func (r *round) event(s subject, kind journal.Kind, reason string) journal.Event {
	return journal.Event{
		Time: r.memory.Wall, Event: kind, Broker: s.id.Broker, Vhost: s.id.Vhost, Queue: s.id.Name,
		Messages: s.messages, Reason: reason,
	}
}

func (r *round) notice(s subject, f Finding) journal.Notice {
	notice := journal.Notice{Event: r.event(s, f.Kind, f.Reason), To: s.notify, Since: r.memory.Time(f.Since)}
	notice.Name = f.Name
	return notice
}

// settle compares what was open with what is found, tells of each change once, and returns
// what is open now. ending says why a finding is over; "" keeps it open.
func (r *round) settle(s subject, open, found []Finding, ending func(Finding) string) (still []Finding) {
	for _, was := range open {
		if slices.ContainsFunc(found, was.same) {
			continue
		}
		if why := ending(was); why == "" {
			still = append(still, was)
		} else {
			r.resolve(s, was, why)
		}
	}
	for _, f := range found {
		i := slices.IndexFunc(open, f.same)
		if i < 0 && s.paused {
			continue
		}
		told := i >= 0 && open[i].isAlert()
		if f.Since = r.now; i >= 0 {
			f.Since, f.Quiet = open[i].Since, !told && (f.Quiet || s.paused)
		} else {
			r.Events = append(r.Events, r.notice(s, f).Event)
		}
		if f.isAlert() && !told {
			r.Alerts = append(r.Alerts, r.notice(s, f))
		}
		if f.Kind == journal.Backlog {
			f.Reason, f.Quiet = "", false // common, so kept small; Open tells it from the depth
		}
		still = append(still, f)
	}
	for _, f := range still {
		if f.isAlert() && !s.paused {
			r.Open = append(r.Open, r.notice(s, f))
		}
	}
	return still
}

func (r *round) resolve(s subject, f Finding, why string) {
	took := r.now.since(f.Since)
	event := r.event(s, journal.Resolved, string(f.Kind)+" ended after "+text.About(took)+": "+why)
	event.Of, event.Name, event.Seconds = f.Kind, f.Name, int64(took.Seconds())
	r.Events = append(r.Events, event)
	if f.isAlert() {
		r.Alerts = append(r.Alerts, journal.Notice{Event: event, To: s.notify})
	}
}

// Open lists what the last pass left open, worst first, each with the time that it began.
func (m *Memory) Open() []journal.Event {
	events := []journal.Event{}
	add := func(id rules.ID, depth int64, findings []Finding) {
		for _, f := range findings {
			if f.Kind == journal.Backlog {
				f.Reason = text.Count(depth, "message")
			}
			events = append(events, journal.Event{
				Time: m.Time(f.Since), Event: f.Kind, Name: f.Name, Broker: id.Broker, Vhost: id.Vhost, Queue: id.Name, Reason: f.Reason,
			})
		}
	}
	for _, broker := range slices.Sorted(maps.Keys(m.General)) {
		add(rules.Place{Broker: broker}.ID(""), 0, m.General[broker])
	}
	m.each(func(id rules.ID, queue *queueMemory) { add(id, queue.Depth, queue.Open) })
	slices.SortStableFunc(events, func(a, b journal.Event) int { return a.Event.Compare(b.Event) })
	return events
}

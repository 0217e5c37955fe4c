package decide

import (
	"slices"
	"time"

	"protect/protect/journal"
	"protect/protect/rules"
	"protect/protect/text"
)

// Finding is one thing that is wrong, or worth a line in the log. It is inactive while no list has
// it, pending until it has held for long enough, and then firing.
type Finding struct {
	Kind    journal.Kind `json:"k"`
	Name    string       `json:"n,omitempty"` // tells apart several of one kind, such as alerts.NAME
	Since   Stamp        `json:"s"`
	Reason  string       `json:"w,omitempty"`
	Pending bool         `json:"q,omitempty"`
	To      []string     `json:"t,omitzero"` // the notifiers that have heard of it

	cause journal.Cause
	wait  time.Duration // how long it stays pending
}

// shows reports whether the log and the verdict have it. They have an unknown from its start.
func (f *Finding) shows() bool { return !f.Pending || f.Kind == journal.Unknown }

func (f *Finding) alerts() bool { return !f.Pending && f.Kind.Has(journal.IsAlert) }

type findings []*Finding

func (all findings) find(kind journal.Kind, name string) *Finding {
	for _, f := range all {
		if f != nil && f.Kind == kind && f.Name == name {
			return f
		}
	}
	return nil
}

func (all findings) firing(kind journal.Kind) bool {
	f := all.find(kind, "")
	return f != nil && !f.Pending
}

// subject is what findings are about: a queue, a broker, or protect itself.
type subject struct {
	id       rules.ID
	messages *int64
	notify   []string // nil is all
	paused   bool
}

func (f *facts) subject() subject {
	s := subject{id: f.ID, notify: f.Notify, paused: f.pause != nil}
	if f.sight == seen {
		s.messages = &f.queue.Messages
	}
	return s
}

// change is news of a finding.
type change struct {
	*Finding
	logged, alerted bool
	ending          ending // zero if it has begun
}

// settle holds what is found against what was open. It returns what is open now, and the news.
func (r *round) settle(s subject, open, found findings, endingOf func(*Finding) ending) (now findings, changes []change) {
	for _, was := range open {
		if was == nil || found.find(was.Kind, was.Name) != nil {
			continue
		}
		if end := endingOf(was); end == (ending{}) {
			now = append(now, was)
		} else {
			changes = append(changes, change{was, was.shows(), was.alerts(), end})
		}
	}
	for _, f := range found {
		was := open.find(f.Kind, f.Name)
		f.Since = r.now
		if was != nil {
			f.Since, f.To = was.Since, was.To
		}
		wasFiring := was != nil && !was.Pending
		f.Pending = !wasFiring && !met(r.now.since(f.Since), f.wait)
		if s.paused && !wasFiring { // nothing begins during a pause
			if was != nil {
				now = append(now, was)
			}
			continue
		}
		now = append(now, f)
		news := change{Finding: f, logged: f.shows() && (was == nil || !was.shows()), alerted: f.alerts() && !wasFiring}
		if news.logged || news.alerted {
			changes = append(changes, news)
		}
	}
	return now, changes
}

// settleQueue also ends the treatment of a queue that is well again.
func (r *round) settleQueue(f *facts, j judgement) (changes []change) {
	m := f.memory
	if j.found.find(journal.Stalled, "") != nil || j.found.find(journal.Lagging, "") != nil {
		// A backlog that got worse did not end.
		m.Open = slices.DeleteFunc(m.Open, func(open *Finding) bool { return open != nil && open.Kind == journal.Backlog })
	}
	judged := f.sight == seen && f.work.err == nil
	wasStalled := m.Open.firing(journal.Stalled)
	helped := judged && healthy(f, j.stall)
	m.Open, changes = r.settle(f.subject(), m.Open, j.found, func(open *Finding) ending { return j.endingOf(f, open) })
	if !judged || m.Open.firing(journal.Stalled) {
		return changes
	}
	if helped {
		m.Tries, m.Tried, m.Healed, m.Trial = 0, 0, 0, false
	}
	if m.Tries > 0 && (wasStalled || m.Healed < m.Tried) {
		m.Healed = r.now
	}
	m.Owed, m.Running = nil, nil
	m.Failed = slices.DeleteFunc(m.Failed, func(old failure) bool { return r.now.since(old.At) >= journal.HealthyFor })
	return changes
}

// tell puts the news, and the alerts that are open, into the outcome.
func (r *round) tell(s subject, changes []change, open findings, outcome *Outcome) {
	for _, c := range changes {
		notice := r.notice(s, c.Finding)
		if c.ending != (ending{}) {
			notice = r.resolution(s, c)
		}
		if c.logged {
			outcome.Events = append(outcome.Events, notice.Event)
		}
		if c.alerted {
			outcome.Alerts = append(outcome.Alerts, notice)
		}
	}
	for _, f := range open {
		if f.alerts() && !s.paused {
			f.To = union(f.To, r.receivers(s.notify))
			outcome.Open = append(outcome.Open, r.notice(s, f))
		}
	}
}

func (r *round) event(s subject, kind journal.Kind, cause journal.Cause, reason string) journal.Event {
	return journal.Event{
		Time: r.memory.Wall, Event: kind, Cause: cause, Broker: s.id.Broker, Vhost: s.id.Vhost, Queue: s.id.Name,
		Messages: s.messages, Reason: reason,
	}
}

func (r *round) notice(s subject, f *Finding) journal.Notice {
	notice := journal.Notice{Event: r.event(s, f.Kind, f.cause, f.Reason), To: s.notify, Since: r.memory.Time(f.Since)}
	notice.Name = f.Name
	return notice
}

// resolution goes to those who heard of the finding, whoever the rule names now.
func (r *round) resolution(s subject, c change) journal.Notice {
	took := r.now.since(c.Since)
	event := r.event(s, journal.Resolved, c.ending.cause, string(c.Kind)+" ended after "+text.About(took)+": "+c.ending.why)
	event.Of = c.Kind
	event.Name = c.Name
	event.Seconds = int64(took.Seconds())
	if c.To == nil { // the first release did not keep them
		return journal.Notice{Event: event, To: s.notify}
	}
	return journal.Notice{Event: event, To: c.To}
}

// receivers spells out a rule's `notify`.
func (r *round) receivers(names []string) []string {
	if names == nil {
		for _, n := range r.file.Notifiers {
			names = append(names, n.Name)
		}
	}
	return names
}

// union is never nil, which would mean all notifiers.
func union(a, b []string) []string {
	return append([]string{}, slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))...)
}

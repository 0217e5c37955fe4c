package notify

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"protect/protect/journal"
	"protect/protect/rules"
	"protect/protect/text"
)

const (
	maxPending = 20_000 // findings for one notifier; of the rest only the number is kept
	maxReason  = 500    // bytes
	maxShared  = 20     // each of these queues has an alert of its own
)

// Outbox holds, by notifier, what has not been accepted yet. It is part of the state file,
// and nil when nothing waits.
type Outbox map[string][]entry

// entry is all that one notifier has yet to hear about one finding.
type entry struct {
	journal.Event                // the latest news
	Began         *journal.Event `json:"began,omitempty"`  // the start, if it has resolved untold
	Since         time.Time      `json:"since,omitzero"`   // of a reminder: when the alert was raised
	Times         int            `json:"times,omitempty"`  // how often it started untold
	Folded        int            `json:"folded,omitempty"` // it stands for this many findings past maxPending
}

type finding struct {
	broker, vhost, queue, name, server string
	kind                               journal.Kind
	foldedAs                           string
}

func (e entry) kind() journal.Kind { return cmp.Or(e.Of, e.Event.Event) }

func (e entry) resolved() bool { return e.Event.Event == journal.Resolved }

// count is how many findings the entry stands for.
func (e entry) count() int { return max(1, e.Folded) }

func (e entry) finding() finding {
	f := finding{broker: e.Broker, vhost: e.Vhost, queue: e.Queue, name: e.Name, kind: e.kind()}
	if e.Folded > 0 {
		f.foldedAs = e.Title()
	}
	if f.kind == journal.Restart || f.kind == journal.RestartFailed {
		f.server = e.Server // each server fails for a reason of its own
	}
	return f
}

// then merges later news of the same finding.
func (e entry) then(next entry) entry {
	next.Times += e.Times
	next.Folded += e.Folded
	switch {
	case e.Times == 0:
	case next.resolved() && e.resolved():
		next.Began = e.Began
	case next.resolved():
		next.Began = &e.Event
	case !next.Since.IsZero():
		return e // no reminder of what was never told
	}
	return next
}

// worstFirst puts what is still wrong before what has ended, and news before reminders.
func worstFirst(a, b entry) int {
	return cmp.Or(a.Folded-b.Folded, a.Event.Event.Compare(b.Event.Event), a.Of.Compare(b.Of), a.Since.Compare(b.Since))
}

// Add queues this pass's news, and a reminder of each open alert for which a multiple of
// `repeat` has passed since lastPass.
func (o *Outbox) Add(notifiers []*rules.Notifier, fresh, open []journal.Notice, lastPass, now time.Time) {
	for _, n := range notifiers {
		if !n.Kind.GetsNews() {
			continue
		}
		entries := (*o)[n.Name]
		for _, notice := range fresh {
			if e, heard := entryFor(n, notice); heard {
				if !e.resolved() {
					e.Times = 1
				}
				entries = append(entries, e)
			}
		}
		for _, notice := range open {
			if e, heard := entryFor(n, notice); heard && !n.Kind.GetsStatus() && repeatDue(n.Repeat, notice.Since, lastPass, now) {
				e.Since = notice.Since
				entries = append(entries, e)
			}
		}
		o.set(n.Name, bounded(merged(entries)))
	}
}

// Join adds what waits in another outbox.
func (o *Outbox) Join(later Outbox) {
	for name, entries := range later {
		o.set(name, bounded(merged(slices.Concat((*o)[name], entries))))
	}
}

// Rehome deals with what waits for notifiers that have left the file. A notifier that is not among
// the known names may be one of those renamed, so it gets what it would have been told. The
// findings that nobody gets are dropped, and counted by notifier.
func (o *Outbox) Rehome(file *rules.File, known []string) (dropped map[string]int) {
	var present []string
	var heirs []*rules.Notifier
	for _, n := range file.Notifiers {
		if n.Kind.GetsNews() {
			present = append(present, n.Name)
		}
		if n.Kind.GetsNews() && !slices.Contains(known, n.Name) {
			heirs = append(heirs, n)
		}
	}
	dropped = map[string]int{}
	inherited := Outbox{}
	for _, name := range slices.Sorted(maps.Keys(*o)) {
		if slices.Contains(present, name) {
			continue
		}
		for _, e := range (*o)[name] {
			takers := slices.DeleteFunc(slices.Clone(heirs), func(n *rules.Notifier) bool { return !wouldHear(file, n, e) })
			for _, n := range takers {
				inherited[n.Name] = append(inherited[n.Name], e)
			}
			if len(takers) == 0 {
				dropped[name] += e.count()
			}
		}
		o.set(name, nil)
	}
	o.Join(inherited)
	return dropped
}

func wouldHear(file *rules.File, n *rules.Notifier, e entry) bool {
	rule := file.RuleFor(rules.Place{Broker: e.Broker, Vhost: e.Vhost}.ID(e.Queue))
	return slices.Contains(n.Events, e.kind()) && (rule == nil || hears(n, rule.Notify))
}

func entryFor(n *rules.Notifier, notice journal.Notice) (e entry, heard bool) {
	e.Event = notice.Event
	e.Output, e.Reason = "", text.Shorten(e.Reason, maxReason)
	e.Shared = e.Shared[:min(len(e.Shared), maxShared)]
	return e, hears(n, notice.To) && slices.Contains(n.Events, e.kind())
}

func hears(n *rules.Notifier, to []string) bool { return to == nil || slices.Contains(to, n.Name) }

func repeatDue(repeat time.Duration, since, lastPass, now time.Time) bool {
	return repeat > 0 && !since.IsZero() && now.Sub(since)/repeat > max(0, lastPass.Sub(since))/repeat
}

func merged(entries []entry) (unique []entry) {
	at := make(map[finding]int, len(entries))
	for _, e := range entries {
		if i, seen := at[e.finding()]; seen {
			unique[i] = unique[i].then(e)
		} else {
			at[e.finding()] = len(unique)
			unique = append(unique, e)
		}
	}
	return unique
}

// bounded keeps the state small when queues come and go under new names while a receiver is down.
func bounded(entries []entry) []entry {
	slices.SortStableFunc(entries, worstFirst)
	if len(entries) <= maxPending {
		return entries
	}
	nameless := func(e journal.Event) *journal.Event {
		return &journal.Event{Time: e.Time, Event: e.Event, Of: e.Of, Cause: e.Cause, Reason: "too many to keep; see the log"}
	}
	for i, e := range entries[maxPending:] {
		entries[maxPending+i] = entry{Event: *nameless(e.Event), Folded: e.count()}
		if e.Began != nil {
			entries[maxPending+i].Began = nameless(*e.Began)
		}
	}
	return merged(entries)
}

func (o *Outbox) set(name string, entries []entry) {
	if *o == nil {
		*o = Outbox{}
	}
	(*o)[name] = entries
	if len(entries) == 0 {
		delete(*o, name)
	}
	if len(*o) == 0 {
		*o = nil
	}
}

// Pending counts the findings that wait for each notifier.
func Pending(o *Outbox) map[string]int {
	counts := map[string]int{}
	for name, entries := range *o {
		for _, e := range entries {
			counts[name] += e.count()
		}
	}
	return counts
}

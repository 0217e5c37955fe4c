package report

import (
	"cmp"
	"slices"
	"time"

	"protect/protect/decide"
	"protect/protect/journal"
	"protect/protect/rules"
)

// Story is what the log says about the queues of one name.
type Story struct {
	Queue    string          `json:"queue"`
	Since    time.Time       `json:"since"`
	Timezone string          `json:"timezone"`
	Totals   []*Row          `json:"totals"` // one for each broker and vhost in which it had trouble
	Events   []journal.Event `json:"events"`
}

// Teller takes the log's events in order, and keeps those of one queue.
type Teller struct {
	id     rules.ID // an empty broker or vhost is any
	tally  *Tally
	events []journal.Event

	stalled map[rules.Place]bool
	open    []journal.Event // obstacles that last, and are not in the story
	told    []journal.Event // obstacles that last, and are in it
}

// NewTeller tells what happened at or after since.
func NewTeller(id rules.ID, since time.Time, zone *time.Location) *Teller {
	return &Teller{id: id, tally: New(since, zone), events: []journal.Event{}, stalled: map[rules.Place]bool{}}
}

// Add takes the next event.
func (t *Teller) Add(e journal.Event) {
	place := rules.Place{Broker: e.Broker, Vhost: e.Vhost}
	switch {
	case !either(t.id.Broker, e.Broker) || !either(t.id.Vhost, e.Vhost):
	case e.Queue == "":
		t.addObstacle(e)
	case e.Event == journal.Paused || e.Event == journal.Resumed:
		pause := decide.Pause{Target: decide.Target{Glob: e.Queue}}
		if pause.Covers(t.id) {
			t.tell(e)
		}
	case e.Queue == t.id.Name || slices.Contains(e.Shared, t.id.Name):
		t.tally.Add(e)
		t.tell(e)
		switch {
		case e.Event == journal.Stalled:
			t.stalled[place] = true
		case e.Of == journal.Stalled:
			delete(t.stalled, place)
		}
	}
	if len(t.stalled) > 0 {
		t.tellObstacles()
	}
}

// either compares names of which one may be left open.
func either(a, b string) bool { return a == "" || b == "" || a == b }

func (t *Teller) tell(e journal.Event) {
	if !e.Time.Before(t.tally.since) {
		t.events = append(t.events, e)
	}
}

// addObstacle follows the alerts that are about no one queue: `held`, `unprotected` and a broker
// that cannot be read. They belong to a story only where they meet a stall, which they may explain.
func (t *Teller) addObstacle(e journal.Event) {
	kind := cmp.Or(e.Of, e.Event)
	if !kind.Has(journal.IsAlert) {
		return
	}
	same := func(other journal.Event) bool {
		return other.Event == kind && other.Broker == e.Broker && other.Name == e.Name
	}
	if e.Event == journal.Resolved && slices.ContainsFunc(t.told, same) {
		t.tell(e)
	}
	t.told = slices.DeleteFunc(t.told, same)
	t.open = slices.DeleteFunc(t.open, same)
	if e.Event != journal.Resolved {
		t.open = append(t.open, e)
	}
}

func (t *Teller) tellObstacles() {
	t.open = slices.DeleteFunc(t.open, func(e journal.Event) bool {
		for place := range t.stalled {
			if either(place.Broker, e.Broker) {
				t.told = append(t.told, e)
				t.tell(e)
				return true
			}
		}
		return false
	})
}

// Story ends the telling.
func (t *Teller) Story(now time.Time) Story {
	report := t.tally.Report(now)
	slices.SortStableFunc(t.events, func(a, b journal.Event) int { return a.Time.Compare(b.Time) })
	return Story{
		Queue: t.id.Name, Since: report.Since, Timezone: report.Timezone, Events: t.events,
		Totals: slices.DeleteFunc(report.Queues, func(r *Row) bool { return r.Queue != t.id.Name }),
	}
}

package rhythm

import (
	"time"

	"protect/protect/testkit/traffic"
)

// watcher feeds a Rhythm as the passes do.
type watcher struct {
	Rhythm
	since  time.Time
	alerts []time.Time
	gaps   []time.Duration     // those that are long enough for any limit
	probe  func(now time.Time) // if set, it is called about three times a day

	due, dueFor time.Time
}

func (w *watcher) watch(feed traffic.Feed, seed int, from, to time.Time) *watcher {
	chance := traffic.Seeded(seed)
	coming := feed(chance, from, to)
	w.since = from
	before, alerting := from, false
	for pass := range traffic.Passes(chance, from, to) {
		waiting := len(coming)
		for len(coming) > 0 && !coming[0].After(pass.At) {
			coming = coming[1:]
		}
		switch {
		case pass.Restarted:
			w.since = w.Unobserved(w.since, before, pass.At)
		case len(coming) < waiting:
			w.arrive(before, pass.At, waiting-len(coming))
			alerting = false
		case !alerting && w.overdue(pass.At):
			w.alerts = append(w.alerts, pass.At)
			alerting = true
		}
		before = pass.At
		if w.probe != nil && chance.IntN(8*60) == 0 {
			w.probe(pass.At)
		}
	}
	return w
}

func (w *watcher) arrive(before, now time.Time, count int) {
	w.ArrivedIn(w.since, Interval{From: before, To: now, Arrivals: int64(count)})
	if gap := before.Sub(w.since); gap >= ShortestLimit {
		w.gaps = append(w.gaps, gap)
	}
	w.since = now
}

// overdue asks only once in each silence, to save time.
func (w *watcher) overdue(now time.Time) bool {
	if now.Sub(w.since) < ShortestLimit {
		return false
	}
	if !w.dueFor.Equal(w.since) {
		w.dueFor = w.since
		w.due, _ = w.Due(w.since)
	}
	return !w.due.IsZero() && !now.Before(w.due)
}

// delay is how long it would take to find that the last arrival was the last, in the moments that open accepts.
func (w *watcher) delay(open func(time.Time) bool) time.Duration {
	due, _ := w.Due(w.since)
	if open == nil {
		return due.Sub(w.since)
	}
	var delay time.Duration
	for at := w.since; at.Before(due); at = at.Add(minute) {
		if open(at) {
			delay += minute
		}
	}
	return delay
}

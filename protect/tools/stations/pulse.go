package stations

import (
	"fmt"
	"time"

	"protect/protect/decide/rhythm"
	"protect/protect/text"
)

// State says whether a station has been silent for too long.
type State string

// The states.
const (
	OK       State = "ok"
	Overdue  State = "overdue"
	Learning State = "learning" // too few arrivals to tell
)

// A rhythm needs eight days, but a province must see a dead station on its first. Until then the
// limit is earlyFactor times the longest gap. A first night's rest may look overdue, which in a
// report costs a glance.
const (
	earlyFactor = 3
	earlyGaps   = 3  // the fewest that say anything
	manyGaps    = 10 // from here on the one longest gap is taken for an outage
	burst       = time.Minute
)

// pulse is when a sender is heard. Files that come in a burst are one arrival.
type pulse struct {
	rhythm          rhythm.Rhythm
	last, arrival   time.Time
	gaps            int
	longest, second time.Duration
}

func (p *pulse) hear(at time.Time) {
	if at.After(p.last) {
		p.last = at
	}
	if p.arrival.IsZero() {
		p.arrival = at
	}
	gap := at.Sub(p.arrival)
	if gap < burst {
		return
	}
	p.rhythm.Arrived(p.arrival, at)
	p.arrival = at
	p.gaps++
	p.second = max(p.second, min(p.longest, gap))
	p.longest = max(p.longest, gap)
}

func (p *pulse) judge(now time.Time) (State, string) {
	// Silence also ends a rhythm's learning, so one that died in its first week is judged by its few days.
	learnt := !p.rhythm.Learning(p.arrival, p.arrival)
	switch {
	case learnt && p.rhythm.Overdue(p.arrival, now):
		return Overdue, p.rhythm.Describe(p.arrival, now)
	case learnt:
		return OK, p.rhythm.Describe(p.arrival, now)
	case p.gaps < earlyGaps:
		return Learning, fmt.Sprintf("heard only %s so far", text.Count(p.gaps+1, "time"))
	}
	usual := p.longest
	if p.gaps >= manyGaps {
		usual = p.second
	}
	limit := max(earlyFactor*usual, rhythm.ShortestLimit)
	words := fmt.Sprintf("by less than 8 days of log, a silence of %s is too long", text.About(limit))
	if now.Sub(p.last) >= limit {
		return Overdue, words
	}
	return OK, words
}

package decide

import (
	"fmt"
	"slices"
	"time"

	"protect/protect/journal"
	"protect/protect/text"
)

const (
	outageFrom    = 10              // this many queues that stop
	outageWithin  = 5 * time.Minute // within this time probably share a cause
	spreadsFrom   = 3               // and this many more are part of it
	probesAtOnce  = 3
	longestProbes = 15 * time.Minute // between two rounds
)

// outage is many queues that stopped together, as when their database did. Restarting them all
// would do harm and no good, so a few are restarted to find out whether that helps.
type outage struct {
	Began  Stamp `json:"began"` // when it was recognised; its queues remember this
	Grew   Stamp `json:"grew"`
	Size   int   `json:"size"`
	Rounds int   `json:"rounds,omitempty"`
	Probed Stamp `json:"probed,omitempty"`
}

func (m *Memory) outageOf(c *queueCase) *outage {
	for _, o := range m.Outages {
		if o.Began == c.memory.Outage {
			return o
		}
	}
	return nil
}

// followOutages keeps track of which queues stopped together.
func (r *round) followOutages(cases []*queueCase) {
	r.memory.Outages = slices.DeleteFunc(r.memory.Outages, func(o *outage) bool { return o == nil || r.endOutage(o, cases) })
	var stopping []*queueCase
	for _, c := range cases {
		if isWell(c, r.before) {
			c.memory.Outage, c.memory.Released = 0, 0
		}
		s, stops := nearlyDue(c)
		if !stops || c.memory.Outage != 0 || s.since < c.memory.Released {
			continue
		}
		if i := slices.IndexFunc(r.memory.Outages, func(o *outage) bool { return o.explains(c, s) }); i >= 0 {
			r.memory.Outages[i].add(c)
		} else if -s.left(r.now) <= outageWithin {
			stopping = append(stopping, c)
		}
	}
	if o := r.outageFor(len(stopping)); o != nil {
		o.Grew = r.now
		for _, c := range stopping {
			o.add(c)
		}
	}
}

// outageFor returns the outage that so many queues belong to, which are stopping together: one that is
// still spreading, a new one, or none.
func (r *round) outageFor(stopping int) *outage {
	for _, o := range r.memory.Outages {
		if stopping >= spreadsFrom && r.now.since(o.Grew) <= outageWithin {
			return o
		}
	}
	if stopping < outageFrom {
		return nil
	}
	o := &outage{Began: r.now}
	r.memory.Outages = append(r.memory.Outages, o)
	return o
}

func (o *outage) add(c *queueCase) {
	c.memory.Outage = o.Began
	c.memory.Released = 0
	o.Size++
}

// nearlyDue returns a suspicion that is about to run out, or has. The outage must be known before
// its first restart. A quick queue counts even before it has a backlog.
func nearlyDue(c *queueCase) (suspicion, bool) {
	for _, s := range c.stall.suspicions {
		ahead := min(s.limit.Duration/2, time.Minute)
		if c.For > 0 && c.pause == nil && (s.armed || s.limit.quick) && met(c.now.since(s.since), s.limit.Duration-ahead) {
			return s, true
		}
	}
	return suspicion{}, false
}

// explains reports whether a queue that stalls late stopped with the others. One that has worked
// since the outage was recognised has a hang of its own.
func (o *outage) explains(c *queueCase, s suspicion) bool {
	workedSince := s.cause != journal.StuckConsumer && c.memory.Work.Worked > o.Began
	return !workedSince && s.onset.since(o.Began) <= c.For*3/2 && o.Began.since(s.onset) <= s.limit.Duration+outageWithin
}

// isWell reports whether a queue works, and not only in the first moments after a restart.
func isWell(c *queueCase, lastPass Stamp) bool {
	if c.sight != seen || c.work.err != nil || c.stall.holds() || c.memory.Tried >= lastPass && c.memory.Tries > 0 {
		return false
	}
	return !slices.ContainsFunc(c.stall.suspicions, func(s suspicion) bool { return s.onset < c.now || s.hold == nil && !c.work.worked })
}

// endOutage lets all its queues be restarted if a restart has cured one, or if most are well again,
// so that the cause has gone.
func (r *round) endOutage(o *outage, cases []*queueCase) (ended bool) {
	var ill []*queueCase
	cured := false
	for _, c := range cases {
		switch {
		case c.memory.Outage != o.Began:
		case isWell(c, r.before):
			cured = cured || c.Restart && c.memory.Tries > 0 && c.memory.Tried >= o.Began
		default:
			ill = append(ill, c)
		}
	}
	if !cured && 2*len(ill) >= o.Size {
		return false
	}
	for _, c := range ill {
		c.memory.Outage = 0
		c.memory.Released = r.now
	}
	return true
}

// waitLeft is the time until the next round of restarts. The cooldown is that of the queue that asks.
func (o *outage) waitLeft(now Stamp, cooldown time.Duration) time.Duration {
	wait := min(backOff(2*cooldown, o.Rounds), max(longestProbes, cooldown))
	if o.Probed == 0 || o.Probed == now || met(now.since(o.Probed), wait) {
		return 0
	}
	return wait - now.since(o.Probed)
}

func describeOutage(stalled int) string {
	return fmt.Sprintf("%s stalled together, so the cause is probably shared, such as a database; "+
		"%d programs are restarted at a time, and the rest as soon as that helps", text.Count(stalled, "queue"), probesAtOnce)
}

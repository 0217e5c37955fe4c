package decide

import (
	"math"
	"time"

	"protect/protect/reading"
)

// The broker's statistics for two queues, or two numbers of one, can be this far apart.
const statisticsSkew = 15 * time.Second

// count is one reading of the numbers that show the work of a queue or a channel.
type count struct {
	Delivered, Finished, Redelivered, Held int64

	Own    float64 // the rule's own `progress`
	HasOwn bool
}

func countOf(counters reading.Counters, held int64) count {
	finished := counters.Acked + counters.AutoAcked
	return count{Delivered: counters.Delivered, Finished: finished, Redelivered: counters.Redelivered, Held: held}
}

// effort follows the work of a queue or a channel from reading to reading.
type effort struct {
	count
	Still    Stamp // it has had something to do, and has done nothing, since
	Requeued int64 // redeliveries since Still
	Surplus  int64 // first deliveries that are no longer held, and do not count as work yet
}

func (e *effort) code(c *codec) {
	c.int(&e.Delivered)
	c.int(&e.Finished)
	c.int(&e.Redelivered)
	c.int(&e.Held)
	c.stamp(&e.Still)
	c.int(&e.Requeued)
	c.int(&e.Surplus)
	c.float(&e.Own)
}

// step is what happened between two readings.
type step struct {
	done        int64 // messages that left the consumers' hands for good
	first       int64 // deliveries that were not redeliveries
	redelivered int64
	heldBefore  int64
	reset       bool // the counters began again, so nothing is known
}

// advance takes the next reading.
func (e *effort) advance(next count, elapsed time.Duration) step {
	last := e.count
	e.count = next
	ownCompares := last.HasOwn && next.HasOwn
	if next.Delivered < last.Delivered || next.Finished < last.Finished || ownCompares && next.Own < last.Own {
		e.Surplus = 0
		return step{reset: true}
	}
	s := step{redelivered: max(0, next.Redelivered-last.Redelivered), heldBefore: last.Held}
	s.first = max(0, next.Delivered-last.Delivered-s.redelivered)
	e.Requeued += s.redelivered
	switch {
	case ownCompares:
		s.done = int64(math.Ceil(min(next.Own-last.Own, math.MaxInt32)))
	case next.Finished > last.Finished:
		s.done = next.Finished - last.Finished
		e.Surplus = 0
	default:
		s.done = e.rejected(s, next.Held-last.Held, elapsed)
	}
	return s
}

// rejected works out how many messages were rejected for good, which no counter counts: they were
// delivered for the first time, and are neither held nor delivered again.
func (e *effort) rejected(s step, growth int64, elapsed time.Duration) int64 {
	if s.redelivered > 0 && s.first <= s.redelivered {
		e.Surplus = 0 // a requeue loop, which expiry may feed with new messages
		return 0
	}
	growth = max(0, growth-s.redelivered)
	e.Surplus = max(e.Surplus+s.first-growth, -growth)
	// A hung consumer with unlimited prefetch takes all that comes. The two numbers that show this
	// are sampled apart, so they may differ by what arrives in between.
	var noise int64
	if growth > 0 {
		noise = s.first * int64(statisticsSkew/time.Second) / max(1, int64(elapsed/time.Second))
	}
	if s.first == 0 || e.Surplus <= noise {
		return 0
	}
	rejected := e.Surplus
	e.Surplus = 0
	return rejected
}

// runClock keeps Still. excused is work, or another good reason to have done none.
func (e *effort) runClock(now Stamp, hasWork, excused bool) {
	switch {
	case !hasWork:
		e.Still, e.Requeued = 0, 0
	case excused || e.Still == 0:
		e.Still, e.Requeued = now, 0
	}
}

// loops reports whether the same messages go round. A consumer that is replaced brings back what
// it held only once.
func (e *effort) loops(last step) bool {
	return last.redelivered > 0 && e.Requeued >= 3*max(1, e.Held)
}

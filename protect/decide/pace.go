package decide

import (
	"time"

	"protect/protect/text"
)

// What `for = "auto"` can be.
const (
	quickLimit   = 2 * time.Minute
	steadyLimit  = 6 * time.Minute
	unknownLimit = 30 * time.Minute // RabbitMQ's own consumer_timeout
	longestLimit = time.Hour
	pauseFactor  = 3
)

const (
	shortestPause = 90 * time.Second    // passes are a minute apart, so a shorter one cannot be seen
	generation    = 20 * 24 * time.Hour // a lesson lasts to the end of the next
	sure          = 100                 // lesson.Sure when a whole task must have been seen
)

// pace is what a queue has taught of itself. From the broker, a long task and a hang look the same
// until the task ends, so each queue is measured against its own past.
type pace struct {
	Generation int64
	New, Old   lesson
	Sampled    Stamp    // when the broker's samples were last studied
	Hour       lastHour // what they showed, while that is recent
}

// lesson holds the extremes of one generation.
type lesson struct {
	Run       int64 // the most that it did in a run of quick minutes
	Peak      int64 // the most that it did within a minute
	Pause     int64 // seconds of the longest pause that ended by itself
	Lull      int64 // the same, counting the time in which Celery held messages and had room for more
	Lead      int64 // the most that it did in the minute before any pause that was seen whole
	FromIdle  bool  // such a pause began in an idle queue
	Sure      int64 // how much of its work has been watched
	SureOfOne int64 // the same, of the pauses of single workers
	Absent    bool  // it paused with nothing held, which teaches only when it happens again

	Burst, BurstTook int64 // the highest backlog that cleared by itself, and the longest in seconds
}

func (l *lesson) code(c *codec) {
	c.flags(&l.FromIdle, &l.Absent)
	for _, n := range []*int64{&l.Run, &l.Peak, &l.Pause, &l.Lead, &l.Sure, &l.Burst, &l.BurstTook, &l.Lull, &l.SureOfOne} {
		c.int(n)
	}
}

func (p *pace) code(c *codec) {
	c.int(&p.Generation)
	c.stamp(&p.Sampled)
	p.New.code(c)
	p.Old.code(c)
	p.Hour.code(c)
}

func (p pace) MarshalText() ([]byte, error)     { return pack(p.code) }
func (p *pace) UnmarshalText(text []byte) error { return unpack(text, p.code) }

// age lets old lessons go. Call it before learning, and forgetIfBlank after.
func (p *pace) age(now Stamp) {
	switch now.period(generation) - p.Generation {
	case 0:
	case 1:
		p.New, p.Old = lesson{}, p.New
	default:
		p.New, p.Old = lesson{}, lesson{}
	}
	p.Generation = now.period(generation)
	if now.since(p.Sampled) > unknownLimit {
		p.Hour = lastHour{}
	}
}

func (p *pace) forgetIfBlank(busy bool) {
	if !busy && p.known() == (lesson{}) {
		*p = pace{}
	}
}

func (p *pace) known() lesson {
	a, b := p.New, p.Old
	return lesson{
		Run: max(a.Run, b.Run), Peak: max(a.Peak, b.Peak), Pause: max(a.Pause, b.Pause), Lead: max(a.Lead, b.Lead),
		FromIdle: a.FromIdle || b.FromIdle, Sure: max(a.Sure, b.Sure), Absent: a.Absent || b.Absent,
		Lull: max(a.Lull, b.Lull), SureOfOne: max(a.SureOfOne, b.SureOfOne),
		Burst: max(a.Burst, b.Burst), BurstTook: max(a.BurstTook, b.BurstTook),
	}
}

func (l lesson) longestPause() time.Duration { return time.Duration(l.Pause) * time.Second }

// usualLimit is rounded, since cron is a little early or late.
func (l lesson) usualLimit() time.Duration {
	return min(pauseFactor*l.longestPause(), longestLimit).Round(time.Minute)
}

// steadyLimit allows for lulls. They never lengthen another limit, since they may be tasks that were due later.
func (l lesson) steadyLimit(h holder) time.Duration {
	lull := time.Duration(l.Lull) * time.Second
	if l.SureOfOne < sure {
		lull *= time.Duration(max(1, h.among)) // one of several workers pauses that much longer than they all do
	}
	return min(max(steadyLimit, pauseFactor*lull), unknownLimit).Round(time.Minute)
}

// Limit is how long a queue may make no progress, and why.
type Limit struct {
	Duration time.Duration
	Why      string // empty if the rule gives it
	quick    bool
}

// holder is who has stopped working.
type holder struct {
	mayBeInTask bool
	celery      bool
	tookSome    bool // it is one of several workers, and has acknowledged messages that it may still be working on
	autoAck     bool
	held        int64
	places      int64 // the most tasks that Celery workers like the fullest could run; zero for other consumers
	consumers   int64
	among       int64 // the workers that share the work, if it is only one of them
	pause       pause
	restarts    int // that have led to this holder
}

// limit is `for = "auto"`.
func (p *pace) limit(h holder) Limit {
	known := p.known()
	limit := Limit{Duration: unknownLimit, Why: "its pace is not known yet"}
	switch {
	case !h.mayBeInTask:
		limit = Limit{Duration: quickLimit, Why: "nobody can be in a task", quick: known.Run >= quickRun}
	case known.showsQuick(h):
		limit = Limit{Duration: quickLimit, Why: "it has shown that it is quick", quick: true}
	case known.Sure >= sure && known.covers(h.pause):
		limit = Limit{Duration: known.steadyLimit(h), Why: "it works steadily, but is not quick"}
	}
	if bound := p.Hour.limit(h); bound < limit.Duration {
		limit = Limit{Duration: bound, Why: "its work in the last hour leaves no room for a longer pause"}
	}
	if learnt := known.usualLimit(); learnt >= limit.Duration {
		limit = Limit{Duration: learnt, Why: "it has paused for " + text.About(known.longestPause()) + " before and gone on"}
	}
	// If a restart cut a long task short, the task must get the time to end, or nothing is learnt.
	again := quickLimit
	for range min(h.restarts, 3) {
		again = min(pauseFactor*again, unknownLimit)
	}
	if h.mayBeInTask && again > limit.Duration {
		limit = Limit{Duration: again, Why: "the last restart may have cut a long task short"}
	}
	return limit
}

// showsQuick is careful with pools that acknowledge a task when they start it: an idle pool of 16 takes
// 16 long tasks at once, which looks quick. A full Celery worker holds at least as many as its pool can
// start. Of other pools nothing is known, so a pause that may follow such a start needs a longer run.
func (l lesson) showsQuick(h holder) bool {
	switch {
	case h.autoAck: // what it seemed to do quickly may still lie in its buffer, where a restart would lose it
		return false
	case h.celery:
		return l.Peak > h.held
	case h.pause.Lead >= quickTimes || h.tookSome && l.Peak >= quickTimes:
		return l.Run > largePool*max(1, h.consumers)
	}
	return l.Run >= quickRun
}

// covers reports whether pauses like this one have been seen. A pool whose tasks are spread out
// pauses briefly; when they all start together, it pauses for a whole task.
func (l lesson) covers(p pause) bool { return p.Lead <= 2*l.Lead && (l.FromIdle || !p.FromIdle) }

// Package rhythm learns when a feed's messages arrive, and says when a silence has lasted too long.
//
// It measures every gap between two arrivals on two clocks. One always runs, which suits a feed that never rests.
// The other runs only in the feed's busy hours, so that nights and weekends do not hide an outage by day. A silence
// is due for an alert when it is too long on either clock.
//
// The caller keeps the time of the last arrival, and passes every time in the timezone of the rules.
package rhythm

import (
	"math"
	"time"
)

const (
	day  = 24 * time.Hour
	week = 7 * day

	// A feed is judged once every day of the week has been seen, and a few gaps.
	learningTime = 8 * day
	learningGaps = 4

	// Readings this close together date an arrival well enough.
	closeReadings = 2 * time.Minute
)

// Rhythm is what has been learnt about one feed. The zero value has learnt nothing.
type Rhythm struct {
	hours     timetable
	always    gaps // on the clock that always runs
	busy      gaps // on the timetable's clock
	gapsSeen  uint8
	surprises surprises
}

// Arrived learns from a silence that began with the arrival at since and ended with one at now.
func (r *Rhythm) Arrived(since, now time.Time) {
	if !now.After(since) {
		return
	}
	if r.Overdue(since, now) {
		r.learnOverdue(since, now)
		return
	}
	r.surprises.fade(since, now)
	r.learn(since, now)
	r.gapsSeen = min(r.gapsSeen+1, learningGaps)
}

// ArrivedBetween is Arrived for an arrival that is only known to lie between two readings. If those are far apart,
// it is taken to have been as punctual as they allow, so that missed passes do not look like a slow feed.
func (r *Rhythm) ArrivedBetween(since, before, now time.Time) {
	usual := r.always.usual
	if r.hasBusyHours() {
		usual = r.busy.usual
	}
	arrival := latest(since.Add(duration(1.25*usual.value())), before.Add(closeReadings))
	r.Arrived(since, earliest(arrival, now))
}

// Unobserved is told of a stretch in which arrivals could not be seen or were not expected, such as a broker restart
// or maintenance. It returns the moment from which the silence that began at since counts now. A stretch too short to
// matter changes nothing, so that a broker that restarts every night cannot hide the end of a daily feed.
func (r *Rhythm) Unobserved(since, from, to time.Time) time.Time {
	from = latest(since, from)
	if r.Overdue(since, from) {
		return since
	}
	matters := to.Sub(from) > r.always.limit()/10
	if r.hasBusyHours() && r.hours.count(from, to) > r.busy.limit()/10 {
		matters = true
	}
	if !matters {
		return since
	}
	// The hours before the stretch were seen to be quiet, though the length of the gap is lost.
	r.hours.learn(since, from)
	return to
}

// Due returns when the silence that began at since becomes too long. It returns false if too few messages have
// arrived to tell. During the first eight days it returns no moment before their end.
func (r *Rhythm) Due(since time.Time) (time.Time, bool) {
	if r.gapsSeen < learningGaps {
		return time.Time{}, false
	}
	due := since.Add(r.always.limit())
	if r.hasBusyHours() {
		due = r.hours.reach(since, r.busy.limit(), due)
	}
	return latest(due, since.Add(r.leftToLearn())), true
}

// Overdue reports whether the silence that began at since is too long at now.
func (r *Rhythm) Overdue(since, now time.Time) bool {
	if now.Sub(since) < shortestLimit {
		return false
	}
	due, known := r.Due(since)
	return known && !now.Before(due)
}

// Learning reports whether it is too early, at now, to judge the silence that began at since.
func (r *Rhythm) Learning(since, now time.Time) bool {
	return r.gapsSeen < learningGaps || now.Sub(since) < r.leftToLearn()
}

func (r *Rhythm) leftToLearn() time.Duration {
	return max(0, learningTime-duration(r.always.watched.value()))
}

// hasBusyHours reports whether the timetable's clock is worth a second chance of a false alarm.
func (r *Rhythm) hasBusyHours() bool {
	return r.busy.watched != 0 && r.busy.limit() < r.always.limit()*2/3
}

func (r *Rhythm) learn(since, now time.Time) {
	// Once the timetable is known, a gap is measured as it was judged: before it has changed the timetable.
	settled := r.leftToLearn() == 0
	if !settled {
		r.hours.learn(since, now)
	}
	r.busy.learn(r.hours.count(since, now), since, now)
	r.always.learn(now.Sub(since), since, now)
	if settled {
		r.hours.learn(since, now)
	}
}

// learnOverdue takes a gap that raised an alert. It was an outage and teaches nothing, unless there have been so many
// that the feed must have changed.
func (r *Rhythm) learnOverdue(since, now time.Time) {
	believed := r.surprises.add(since, now)
	if believed == 0 {
		return
	}
	end := since.Add(believed)
	r.hours.learn(since, end)
	r.busy.learn(r.hours.count(since, end), since, end)
	r.always.learn(believed, since, end)
}

func duration(minutes float64) time.Duration {
	return time.Duration(math.Min(minutes, longestGap.Minutes()) * float64(time.Minute))
}

func earliest(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// crossings counts how often a period, counted from 1970, begins anew between two moments.
func crossings(period time.Duration, from, to time.Time) int64 {
	seconds := int64(period / time.Second)
	return to.Unix()/seconds - from.Unix()/seconds
}

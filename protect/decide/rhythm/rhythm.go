// Package rhythm learns when a feed's messages arrive, and says when a silence has lasted too long.
//
// It measures every gap between two arrivals on two clocks. One always runs, which suits a feed that never rests.
// The other runs only in the feed's busy hours, so that nights and weekends do not hide an outage by day. A silence
// is judged on the clock that finds this feed's outages sooner.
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

	// A feed is judged once every day of the week has been seen, and a few gaps. The first begins with the watching.
	learningTime = 8 * day
	learningGaps = 5
	longWeekend  = 4 * day

	// Arrivals between two readings are learnt one by one, up to this many.
	mostSpread = 2000
)

// CloseReadings are close enough together to date an arrival.
const CloseReadings = 2 * time.Minute

// Rhythm is what has been learnt about one feed. The zero value has learnt nothing.
type Rhythm struct {
	hours     timetable
	always    gaps // on the clock that always runs
	busy      gaps // on the timetable's clock
	gapsSeen  uint8
	surprises surprises
	unsure    bool // an arrival may have been missed during the present silence
}

// Arrived learns from a silence that began with the arrival at since and ended with one at now.
func (r *Rhythm) Arrived(since, now time.Time) {
	if !now.After(since) {
		return
	}
	if r.Overdue(since, now) {
		r.learnOverdue(since, now)
	} else {
		r.surprises.fade(since, now)
		r.learn(since, now, r.leftToLearn() > 0)
		r.gapsSeen = min(r.gapsSeen+1, learningGaps)
	}
	r.unsure = false
}

// Interval is the time between two readings, and what arrived in it.
type Interval struct {
	From, To time.Time
	Arrivals int64
	Previous time.Duration // the length of the interval before it
}

// ArrivedIn is Arrived for arrivals that are only known to lie between two readings.
func (r *Rhythm) ArrivedIn(since time.Time, in Interval) {
	from := latest(since, in.From)
	length := in.To.Sub(from)
	if length <= CloseReadings {
		r.Arrived(since, in.To)
		return
	}
	arrivals := min(max(1, in.Arrivals), int64(length/time.Minute), mostSpread)
	gap := length / time.Duration(arrivals)
	readingsAreRare := in.Previous > CloseReadings && in.Previous >= length/32
	if !readingsAreRare && gap <= 4*r.usualGap() {
		// Passes were missed. That must not look like a slow feed, nor like one that works through the weekend.
		punctual := earliest(in.To, latest(since.Add(r.usualGap()*5/4), from.Add(CloseReadings)))
		r.hours.doubt(punctual, in.To)
		r.Arrived(since, punctual)
		return
	}
	// No better view will come, or so few arrived that there were long gaps. They are taken as evenly spread.
	for left := arrivals - 1; left >= 0; left-- {
		arrival := in.To.Add(-time.Duration(left) * gap)
		r.Arrived(since, arrival)
		since = arrival
	}
}

func (r *Rhythm) usualGap() time.Duration {
	if _, ok := r.busyClock(); ok {
		return duration(r.busy.usual.value())
	}
	return duration(r.always.usual.value())
}

// Unobserved is told of a stretch in which arrivals could not be seen or were not expected, such as a broker restart
// or maintenance. It returns the moment from which the silence that began at since counts now. A stretch too short to
// matter changes nothing, so that a broker that restarts every night cannot hide the end of a daily feed.
func (r *Rhythm) Unobserved(since, from, to time.Time) time.Time {
	from = latest(since, from)
	if r.Overdue(since, from) {
		return since
	}
	if r.canOverlook(since, from, to) {
		r.unsure = true
		return since
	}
	// The gap was at least this long.
	if from.Sub(since) > r.usualGap() {
		r.learn(since, from, r.leftToLearn() > 0)
	}
	r.hours.doubt(from, to)
	r.unsure = false
	return to
}

func (r *Rhythm) canOverlook(since, from, to time.Time) bool {
	length := to.Sub(from)
	if r.leftToLearn() > 0 && length <= from.Sub(since)/10 {
		return true // it may lie in the only weekend that is seen before the feed is judged
	}
	if clock, timetabled := r.busyClock(); timetabled && clock.count(from, to) > clock.limit/10 {
		return false
	}
	return length <= r.always.limit()/10
}

// Due returns when the silence that began at since becomes too long. It returns false if too few messages have
// arrived to tell. During the first eight days it returns no moment before their end.
func (r *Rhythm) Due(since time.Time) (time.Time, bool) {
	if r.gapsSeen < learningGaps {
		return time.Time{}, false
	}
	due := since.Add(r.always.limit())
	if clock, ok := r.busyClock(); ok {
		due = clock.reach(since)
	}
	return latest(due, since.Add(r.patience())), true
}

// Overdue reports whether the silence that began at since is too long at now.
func (r *Rhythm) Overdue(since, now time.Time) bool {
	if now.Sub(since) < ShortestLimit {
		return false
	}
	due, known := r.Due(since)
	return known && !now.Before(due)
}

// Learning reports whether it is too early, at now, to judge the silence that began at since.
func (r *Rhythm) Learning(since, now time.Time) bool {
	return r.gapsSeen < learningGaps || now.Sub(since) < r.patience()
}

// patience is how long a silence that begins now must last to be judged. In the first week it may be a rest that has
// not been seen yet, so it must outlast a long weekend.
func (r *Rhythm) patience() time.Duration {
	left := r.leftToLearn()
	if left > learningTime-week {
		return max(left, longWeekend)
	}
	return left
}

func (r *Rhythm) leftToLearn() time.Duration {
	return max(0, learningTime-duration(r.always.watched.value()))
}

// busyClock returns the timetable's clock, and whether it finds outages clearly sooner than the other.
func (r *Rhythm) busyClock() (busyClock, bool) {
	clock := r.hours.clock()
	clock.limit = r.busy.limit()
	share := clock.share()
	usual, _ := r.hours.usualGrade()
	if usual == sparsest || share < 0.125 {
		// Single hours, and hours with one arrival, come and go with the feed's jitter. Their gaps promise little.
		clock.limit = max(clock.limit, time.Duration(punctualFactor*float64(time.Hour)))
	}
	return clock, r.busy.watched != 0 && clock.limit.Minutes() < 0.75*share*r.always.limit().Minutes()
}

// learn measures a gap as it was judged, which is before it has changed the timetable. But a gap that the timetable
// could not know about is put there first.
func (r *Rhythm) learn(since, now time.Time, newToTimetable bool) {
	if newToTimetable {
		r.gradeHours(since, now)
	}
	if r.leftToLearn() < learningTime-day { // before that there is no timetable to speak of
		clock := r.hours.clock()
		r.measure(&r.busy, clock.count(since, now), since, now)
	}
	r.measure(&r.always, now.Sub(since), since, now)
	if !newToTimetable {
		r.gradeHours(since, now)
	}
}

// learnOverdue takes a gap that raised an alert. It was an outage and teaches nothing, unless there have been so many
// that the feed must have changed.
func (r *Rhythm) learnOverdue(since, now time.Time) {
	believed := r.surprises.add(since, now)
	if believed == 0 {
		r.hours.doubt(since, now)
		return
	}
	// A short gap means that the feed has become slower, and a long one that it has begun to rest.
	r.learn(since, since.Add(believed), believed > 2*rest)
}

func (r *Rhythm) measure(g *gaps, length time.Duration, since, now time.Time) {
	if r.unsure && r.leftToLearn() == 0 && r.gapsSeen == learningGaps {
		length = min(length, duration(g.record()*recordPrecision)) // it may have been two gaps
	}
	g.learn(length, since, now)
}

func (r *Rhythm) gradeHours(from, to time.Time) { r.hours.learn(from, to, r.busy.limit()/2) }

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

package rhythm

import (
	"iter"
	"time"
)

// timetable holds a grade for each hour of a weekday, and then for each hour of a day of the weekend.
type timetable [48]grade

// grade tells how long an hour has lately been silent. It rises at once, and falls by one each week.
type grade uint8

const (
	unseen    grade = 0
	liveliest grade = 1
	// There are two grades for an hour without arrivals, so that one that is empty only on Fridays stays so.
	wasEmpty grade = 6
	empty    grade = 7
)

// longestSilence is the most that an hour of each grade has been silent.
var longestSilence = [wasEmpty]time.Duration{
	liveliest: 6*time.Minute + 30*time.Second,
	2:         13*time.Minute + 30*time.Second,
	3:         24*time.Minute + 30*time.Second,
	4:         40*time.Minute + 30*time.Second,
	5:         time.Hour,
}

// gradeOf grades an hour of which the given part lay in a gap.
func gradeOf(part, gap time.Duration) grade {
	// An hourly feed that wavers around the full hour misses some hours without resting.
	if part == time.Hour && gap > 90*time.Minute {
		return empty
	}
	g := liveliest
	for part > longestSilence[g] {
		g++
	}
	return g
}

// learn takes a stretch without arrivals.
func (t *timetable) learn(from, to time.Time) {
	gap := to.Sub(from)
	for part := range hoursOf(latest(from, to.Add(-2*week)), to) {
		hour := &t[slot(part.hour)]
		if part.beginsHour && firstOfItsKind(part.hour) && *hour > liveliest {
			*hour--
		}
		*hour = max(*hour, gradeOf(part.length, gap))
	}
}

// speeds returns how fast the clock runs in an hour of each grade: at full speed in the feed's liveliest hours,
// slower in sparse ones, and not at all in empty ones.
func (t *timetable) speeds() (speeds [empty + 1]float64) {
	best := wasEmpty - 1
	for _, g := range t {
		if g != unseen {
			best = min(best, g+1)
		}
	}
	for g := liveliest; g < wasEmpty; g++ {
		speeds[g] = min(1, float64(longestSilence[best])/float64(longestSilence[g]))
	}
	return speeds
}

// speedIn is how fast the clock runs in a part of an hour. Just after daylight saving has moved the wall clock, it is
// not known whether the feed moved with it, so the slower of the two hours counts.
func (t *timetable) speedIn(part hourPart, speeds *[empty + 1]float64) float64 {
	return min(speeds[t[slot(part.hour)]], speeds[t[slot(part.hourBeforeShift)]])
}

// count returns how far the clock runs between two moments.
func (t *timetable) count(from, to time.Time) time.Duration {
	speeds := t.speeds()
	var counted float64
	for part := range hoursOf(from, earliest(to, from.Add(longestGap))) {
		counted += float64(part.length) * t.speedIn(part, &speeds)
	}
	return time.Duration(counted)
}

// reach returns when the clock has run for the given length, or the horizon if that comes first.
func (t *timetable) reach(from time.Time, length time.Duration, horizon time.Time) time.Time {
	speeds := t.speeds()
	left := float64(length)
	var passed time.Duration
	for part := range hoursOf(from, horizon) {
		speed := t.speedIn(part, &speeds)
		if float64(part.length)*speed >= left {
			return from.Add(passed + time.Duration(left/speed))
		}
		left -= float64(part.length) * speed
		passed += part.length
	}
	return horizon
}

// hourPart is the part of a stretch of time that lies in one hour of the wall clock.
type hourPart struct {
	hour            int // of the week, from Monday 00:00
	hourBeforeShift int // what hour would be without a change of daylight saving in the last eight days
	length          time.Duration
	beginsHour      bool
}

const (
	hoursInWeek  = 7 * 24
	weekendBegin = 5 * 24
	hourSeconds  = 3600
)

func slot(hourOfWeek int) int {
	if hourOfWeek >= weekendBegin {
		return 24 + hourOfWeek%24
	}
	return hourOfWeek % 24
}

// firstOfItsKind reports whether the hour is on a Monday or a Saturday.
func firstOfItsKind(hourOfWeek int) bool { return hourOfWeek%weekendBegin < 24 }

// hourOfWeek takes seconds since 1970 on the wall clock. That year began on a Thursday.
func hourOfWeek(wall int64) int {
	return int(((wall/hourSeconds+3*24)%hoursInWeek + hoursInWeek) % hoursInWeek)
}

func wallSeconds(t time.Time) int64 {
	_, offset := t.Zone()
	return t.Unix() + int64(offset)
}

// hoursOf cuts a stretch of time at the full hours of from's timezone.
func hoursOf(from, to time.Time) iter.Seq[hourPart] {
	return func(yield func(hourPart) bool) {
		var zone zonePeriod
		for at, end := from.Unix(), to.Unix(); at < end; {
			if at == from.Unix() || at >= zone.end {
				zone = zoneAt(time.Unix(at, 0).In(from.Location()))
			}
			wall := at + zone.offset
			intoHour := (wall%hourSeconds + hourSeconds) % hourSeconds
			seconds := min(hourSeconds-intoHour, end-at)
			part := hourPart{hour: hourOfWeek(wall), length: time.Duration(seconds) * time.Second, beginsHour: intoHour == 0}
			part.hourBeforeShift = hourOfWeek(at + zone.offsetBefore)
			if !yield(part) {
				return
			}
			at += seconds
		}
	}
}

// zonePeriod is a timezone's distance from UTC until end, in seconds, and the distance eight days earlier.
type zonePeriod struct{ offset, offsetBefore, end int64 }

func zoneAt(t time.Time) zonePeriod {
	offset := wallSeconds(t) - t.Unix()
	zone := zonePeriod{offset: offset, offsetBefore: offset, end: t.Add(longestGap).Unix()}
	began, ends := t.ZoneBounds()
	if !ends.IsZero() {
		zone.end = ends.Unix()
	}
	if !began.IsZero() && t.Sub(began) < learningTime {
		before := began.Add(-time.Second)
		zone.offsetBefore = wallSeconds(before) - before.Unix()
		zone.end = min(zone.end, began.Add(learningTime).Unix())
	}
	return zone
}

package rhythm

import (
	"math/bits"
	"time"
)

// timetable is when a feed is busy.
type timetable struct {
	grades [48]grade // of each hour of a weekday, and then of each hour of a day of the weekend
	// A day that passed without any arrival a week ago has its bit set, from Monday in the lowest. It says nothing about
	// the hours, so a shop that closes on Sundays is still watched on Saturdays.
	daysOff uint8
}

const weekdayBits, weekendBits = 0b0011111, 0b1100000

// grade tells how long an hour has lately been silent. It rises at once, and falls by one each week.
type grade uint8

const (
	unseen    grade = 0
	liveliest grade = 1
	sparsest  grade = 5
	// There are two grades for an hour without arrivals, so that one that is empty only on Fridays stays so.
	wasEmpty grade = 6
	empty    grade = 7
)

// longestSilence is the most that an hour of each grade has been silent. The bounds lie between the common periods.
var longestSilence = [wasEmpty]time.Duration{
	liveliest: 6*time.Minute + 30*time.Second,
	2:         13*time.Minute + 30*time.Second,
	3:         24*time.Minute + 30*time.Second,
	4:         40*time.Minute + 30*time.Second,
	sparsest:  time.Hour,
}

// A gap of this length is a rest. An hourly feed that wavers around the full hour misses hours without resting.
const rest = 90 * time.Minute

// gradeOf grades an hour of which the given part lay in a gap.
func (t *timetable) gradeOf(part, gap, ordinary time.Duration) grade {
	if gap > rest && part == time.Hour {
		return empty
	}
	g := liveliest
	for part > longestSilence[g] {
		g++
	}
	// An hour in which a lively feed begins its day, ends it or takes a break, such as at 06:30, is left out whole.
	switch {
	case part <= ordinary || !t.isBreak(g, gap):
		return g
	case g == sparsest:
		return empty
	}
	return wasEmpty
}

func (t *timetable) isBreak(g grade, gap time.Duration) bool {
	const fewestHours, lively = 4, 3
	usual, hoursInUse := t.usualGrade()
	return hoursInUse >= fewestHours && usual <= lively && g > usual && gap > 2*longestSilence[usual]
}

// learn takes a stretch without arrivals. Up to the ordinary length, a silence in a busy hour may be mere chance.
func (t *timetable) learn(from, to time.Time, ordinary time.Duration) {
	gap := to.Sub(from)
	from = latest(from, to.Add(-2*week))
	for part := range hoursOf(from, to) {
		dayBegan := part.begin - int64(part.hour%24)*hourSeconds
		wholeDay := from.Unix() < dayBegan && dayBegan+24*hourSeconds <= to.Unix()
		if !wholeDay {
			hour := &t.grades[slot(part.hour)]
			if part.first && *hour > liveliest && t.firstOfItsKind(part.hour) {
				*hour--
			}
			*hour = max(*hour, t.gradeOf(part.length, gap, ordinary))
		}
		if part.last && part.hour%24 == 23 {
			t.setDayOff(part.hour, wholeDay)
		}
	}
}

// firstOfItsKind reports whether the hour is on the first of the weekdays, or of the weekend, that is not a day off.
func (t *timetable) firstOfItsKind(hourOfWeek int) bool {
	earlier := uint8(1)<<(hourOfWeek/24) - 1
	if hourOfWeek >= weekendBegin {
		earlier &= weekendBits
	}
	return t.daysOff&earlier == earlier
}

// doubt takes a stretch that may have been quiet by nature: an outage, or one that nobody saw. Busy hours stay busy,
// but an hour that is sparse already must not fade into a busy one for lack of a lesson.
func (t *timetable) doubt(from, to time.Time) {
	busy := t.busyGrade()
	for part := range hoursOf(latest(from, to.Add(-week)), to) {
		hour := &t.grades[slot(part.hour)]
		if *hour > busy && part.length == time.Hour && !t.isDayOff(part.hour) {
			*hour = empty
		}
	}
}

func (t *timetable) isDayOff(hourOfWeek int) bool { return t.daysOff>>(hourOfWeek/24)&1 == 1 }

func (t *timetable) setDayOff(hourOfWeek int, off bool) {
	t.daysOff &^= 1 << (hourOfWeek / 24)
	if off {
		t.daysOff |= 1 << (hourOfWeek / 24)
	}
	// Grades that no day keeps up to date would never fade.
	if t.daysOff&weekdayBits == weekdayBits {
		clear(t.grades[:24])
	}
	if t.daysOff&weekendBits == weekendBits {
		clear(t.grades[24:])
	}
}

// busyGrade is the worst grade of a busy hour. It leaves room for chance.
func (t *timetable) busyGrade() grade {
	usual, _ := t.usualGrade()
	return min(usual+1, sparsest)
}

// usualGrade is that of the liveliest quarter of the hours in use.
func (t *timetable) usualGrade() (usual grade, hoursInUse int) {
	var hours [empty + 1]int
	for _, g := range t.grades {
		hours[g]++
	}
	hoursInUse = len(t.grades) - hours[unseen] - hours[wasEmpty] - hours[empty]
	left := hoursInUse / 4
	for usual = liveliest; usual < sparsest && hours[usual] <= left; usual++ {
		left -= hours[usual]
	}
	return usual, hoursInUse
}

// busyClock runs at full speed in a feed's busy hours, slower in sparse ones, and not at all in empty ones.
type busyClock struct {
	*timetable
	speeds [empty + 1]float64
	limit  time.Duration // how far it may run in one silence
}

func (t *timetable) clock() busyClock {
	clock := busyClock{timetable: t}
	busy := float64(longestSilence[t.busyGrade()])
	for g := liveliest; g < wasEmpty; g++ {
		ratio := min(1, busy/float64(longestSilence[g]))
		clock.speeds[g] = ratio * ratio
	}
	return clock
}

func (c *busyClock) speedAt(hourOfWeek int) float64 {
	if c.isDayOff(hourOfWeek) {
		return 0
	}
	return c.speeds[c.grades[slot(hourOfWeek)]]
}

// speedIn allows for daylight saving. Just after the wall clock has moved, it is not known whether the feed has moved
// with it, so the slower of the two hours counts.
func (c *busyClock) speedIn(part hourPart) float64 {
	return min(c.speedAt(part.hour), c.speedAt(part.hourBeforeShift))
}

// share is the part of a week for which the clock runs.
func (c *busyClock) share() float64 {
	var inWeekday, inWeekendDay float64
	for hour := range 24 {
		inWeekday += c.speeds[c.grades[hour]]
		inWeekendDay += c.speeds[c.grades[24+hour]]
	}
	weekdays := float64(bits.OnesCount8(^c.daysOff & weekdayBits))
	weekendDays := float64(bits.OnesCount8(^c.daysOff & weekendBits))
	return (weekdays*inWeekday + weekendDays*inWeekendDay) / hoursInWeek
}

// count returns how far the clock runs between two moments.
func (c *busyClock) count(from, to time.Time) time.Duration {
	var counted float64
	for part := range hoursOf(from, earliest(to, from.Add(longestGap))) {
		counted += float64(part.length) * c.speedIn(part)
	}
	return time.Duration(counted)
}

// reach returns when the clock has run up to its limit.
func (c *busyClock) reach(from time.Time) time.Time {
	horizon := from.Add(longestGap)
	left := float64(c.limit)
	var passed time.Duration
	for part := range hoursOf(from, horizon) {
		speed := c.speedIn(part)
		if float64(part.length)*speed >= left {
			return from.Add(passed + time.Duration(left/speed))
		}
		left -= float64(part.length) * speed
		passed += part.length
	}
	return horizon
}

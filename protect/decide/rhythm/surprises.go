package rhythm

import "time"

// Each gap that raised an alert earns points, and each ordinary day takes one away.
const (
	pointsForAny     = 4
	pointsForDaily   = 8  // more, if it began at the same hour as the last one and a day later
	pointsForWeekly  = 16 // more, if it began at the same hour of the week
	mostPointsByDays = 12 // more: one for each day that it lasted

	pointsForChange = 40
	mostPoints      = 63
)

// surprises tells outages from a change of rhythm. Outages are few and come at any time. After a change the long gaps
// keep coming, or come by the clock.
type surprises struct {
	points     uint8
	lastHour   uint8 // in which the last one began, on a wall clock that goes round in 256 hours
	lastLength coarse
}

// add takes a gap that raised an alert, and returns how much of it is believed to be the feed's new rhythm.
func (s *surprises) add(since, now time.Time) time.Duration {
	length := now.Sub(since)
	hour := uint8(wallSeconds(since) / hourSeconds)
	points := int(s.points) + pointsForAny + min(int(length/day), mostPointsByDays)
	if s.lastLength != 0 {
		points += pointsForTiming(hour - s.lastHour)
	}
	// A real outage may come in the middle of a change, so no length is believed that was seen only once.
	believed := min(length, duration(4*s.lastLength.value()))
	*s = surprises{points: uint8(min(points, mostPoints)), lastHour: hour, lastLength: toCoarse(length.Minutes())}
	if points < pointsForChange {
		return 0
	}
	return believed
}

func pointsForTiming(hoursLater uint8) int {
	switch hoursLater {
	case hoursInWeek - 1, hoursInWeek, hoursInWeek + 1:
		return pointsForWeekly
	case 23, 24, 25:
		return pointsForDaily
	}
	return 0
}

// fade takes an ordinary gap.
func (s *surprises) fade(since, now time.Time) {
	s.points = uint8(max(0, int64(s.points)-crossings(day, since, now)))
}

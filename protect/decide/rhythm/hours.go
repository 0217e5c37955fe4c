package rhythm

import (
	"cmp"
	"iter"
	"time"
)

// hourPart is the part of a stretch of time that lies in one hour of the wall clock.
type hourPart struct {
	hour            int // of the week, from Monday 00:00
	hourBeforeShift int // what hour would be without a change of daylight saving in the last eight days
	length          time.Duration
	begin           int64 // of the whole hour, in seconds since 1970
	first, last     bool  // whether it is the first or the last part of the hour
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
			part := hourPart{
				hour: hourOfWeek(wall), hourBeforeShift: hourOfWeek(at + zone.offsetBefore),
				length: time.Duration(seconds) * time.Second,
				begin:  at - intoHour, first: intoHour == 0, last: intoHour+seconds == hourSeconds,
			}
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
		shift := wallSeconds(before) - before.Unix() - offset
		zone.offsetBefore += int64(cmp.Compare(shift, 0)) * hourSeconds // half an hour also reaches into the next
		zone.end = min(zone.end, began.Add(learningTime).Unix())
	}
	return zone
}

package rhythm

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"protect/protect/text"
)

// Brief is the limit in a few characters, such as "10m", "23m busy" or "learning", for the silence that began at since.
func (r *Rhythm) Brief(since, now time.Time) string {
	if r.Learning(since, now) {
		return "learning"
	}
	if clock, timetabled := r.busyClock(); timetabled {
		return rounded(clock.limit) + " busy"
	}
	return rounded(r.always.limit())
}

// Describe says in plain words what has been learnt.
func (r *Rhythm) Describe(since, now time.Time) string {
	if r.Learning(since, now) {
		return r.describeLearning(since, now)
	}
	clock, timetabled := r.busyClock()
	if !timetabled {
		return fmt.Sprintf("gaps of %s are usual, so a silence of %s is too long",
			rounded(duration(r.always.usual.value())), rounded(r.always.limit()))
	}
	return fmt.Sprintf("busy %s; a silence of %s in those hours is too long", clock.describe(), rounded(clock.limit))
}

func (r *Rhythm) describeLearning(since, now time.Time) string {
	var needs []string
	if left := r.leftToLearn() - now.Sub(since); left > 0 {
		needs = append(needs, "another "+rounded(left))
	} else if now.Sub(since) < r.patience() {
		needs = append(needs, "to see how this silence ends")
	}
	switch missing := learningGaps - r.gapsSeen; {
	case missing == 1:
		needs = append(needs, "1 more arrival")
	case missing > 1:
		needs = append(needs, fmt.Sprintf("%d more arrivals", missing))
	}
	return "still learning: it needs " + strings.Join(needs, " and ")
}

// describe names the hours in which the clock runs at full speed.
func (c *busyClock) describe() string {
	weekdays := describeDay(c.grades[:24], c.speeds[:])
	weekend := describeDay(c.grades[24:], c.speeds[:])
	if weekdays == weekend && weekdays != "" {
		return weekdays + " " + describeDays(^c.daysOff&(weekdayBits|weekendBits))
	}
	var parts []string
	if days := ^c.daysOff & weekdayBits; days != 0 && weekdays != "" {
		parts = append(parts, weekdays+" "+describeDays(days))
	}
	if days := ^c.daysOff & weekendBits; days != 0 && weekend != "" {
		parts = append(parts, weekend+" "+describeDays(days))
	}
	return cmp.Or(strings.Join(parts, " and "), "now and then")
}

func describeDays(days uint8) string {
	switch days {
	case weekdayBits | weekendBits:
		return "every day"
	case weekdayBits:
		return "on weekdays"
	case weekendBits:
		return "on weekends"
	}
	var names []string
	for i, name := range []string{"Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"} {
		if days>>i&1 == 1 {
			names = append(names, name)
		}
	}
	return "on " + strings.Join(names, ", ")
}

func describeDay(hours []grade, speeds []float64) string {
	var spans []string
	for hour := 0; hour < len(hours); hour++ {
		first := hour
		for hour < len(hours) && speeds[hours[hour]] == 1 {
			hour++
		}
		if hour > first {
			spans = append(spans, fmt.Sprintf("%02d:00-%02d:00", first, hour))
		}
	}
	return strings.Join(spans, ", ")
}

// rounded writes a learnt length no more exactly than it is known.
func rounded(d time.Duration) string {
	unit := time.Minute
	switch {
	case d >= 10*day:
		unit = day
	case d >= 10*time.Hour:
		unit = time.Hour
	case d >= time.Hour:
		unit = 5 * time.Minute
	}
	return text.Duration(max(d.Round(unit), time.Minute))
}

package rhythm

import (
	"fmt"
	"strings"
	"time"

	"protect/protect/text"
)

// Brief is the limit in a few characters, such as "10m", "23m busy" or "learning", for the silence that began at since.
func (r *Rhythm) Brief(since, now time.Time) string {
	switch {
	case r.Learning(since, now):
		return "learning"
	case r.hasBusyHours():
		return rounded(r.busy.limit()) + " busy"
	}
	return rounded(r.always.limit())
}

// Describe says in plain words what has been learnt.
func (r *Rhythm) Describe(since, now time.Time) string {
	if r.Learning(since, now) {
		return r.describeLearning(since, now)
	}
	if !r.hasBusyHours() {
		return fmt.Sprintf("gaps of %s are usual, so a silence of %s is too long",
			rounded(duration(r.always.usual.value())), rounded(r.always.limit()))
	}
	return fmt.Sprintf("busy %s; a silence of %s in those hours is too long, and so is one of %s at any time",
		r.hours.describe(), rounded(r.busy.limit()), rounded(r.always.limit()))
}

func (r *Rhythm) describeLearning(since, now time.Time) string {
	var needs []string
	if left := r.leftToLearn() - now.Sub(since); left > 0 {
		needs = append(needs, "another "+rounded(left))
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
func (t *timetable) describe() string {
	speeds := t.speeds()
	weekdays := describeDay(t[:24], speeds[:])
	weekends := describeDay(t[24:], speeds[:])
	switch {
	case weekdays == "" && weekends == "":
		return "in no hour"
	case weekdays == weekends:
		return weekdays + " every day"
	case weekends == "":
		return weekdays + " on weekdays"
	case weekdays == "":
		return weekends + " on weekends"
	}
	return weekdays + " on weekdays and " + weekends + " on weekends"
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

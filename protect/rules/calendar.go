package rules

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"protect/protect/rules/tomlfile"
)

// Span is a range of minutes in a day or of days in a year. To is not part of it, and a
// span that ends before it starts wraps around.
type Span struct{ From, To int }

func within(spans []Span, n int) bool {
	return len(spans) == 0 || slices.ContainsFunc(spans, func(s Span) bool {
		if s.From < s.To {
			return s.From <= n && n < s.To
		}
		return n >= s.From || n < s.To
	})
}

// spanForm is how one kind of span is written.
type spanForm struct {
	example, separator string
	layout, printed    string
	number             func(time.Time) int
	moment             func(int) time.Time
	inclusive          int // 1 if the written end belongs to the span
}

// Dates are numbered in year 0, a leap year, so that 02-29 exists.
var (
	hours = spanForm{"06:00-20:00", "-", "15:04", "15:04",
		func(t time.Time) int { return t.Hour()*60 + t.Minute() },
		func(n int) time.Time { return time.Date(0, 1, 1, 0, n, 0, 0, time.UTC) }, 0}
	dates = spanForm{"03-15..10-31", "..", "1-2", "01-02",
		func(t time.Time) int { return time.Date(0, t.Month(), t.Day(), 0, 0, 0, 0, time.UTC).YearDay() },
		func(n int) time.Time { return time.Date(0, 1, n, 0, 0, 0, 0, time.UTC) }, 1}
)

func (f spanForm) read(v tomlfile.Value) []Span {
	return tomlfile.List(v, func(item tomlfile.Value) Span {
		text := item.Text()
		first, last, _ := strings.Cut(strings.NewReplacer(" ", "", "24:00", "00:00").Replace(text), f.separator)
		from, err1 := time.Parse(f.layout, first)
		to, err2 := time.Parse(f.layout, last)
		if err1 != nil || err2 != nil {
			item.Problem("", "%s: %q is not a range such as %q", v.Key, text, f.example)
		}
		return Span{f.number(from), f.number(to) + f.inclusive}
	})
}

func (f spanForm) show(spans []Span) string {
	var list []string
	for _, s := range spans {
		list = append(list, fmt.Sprint(f.moment(s.From).Format(f.printed), f.separator, f.moment(s.To-f.inclusive).Format(f.printed)))
	}
	return showSet(list)
}

// SilentAt returns the moment at which a silence that began at start reaches
// silent_after, counting only time inside the rule's hours and dates.
func (r *Rule) SilentAt(start time.Time, zone *time.Location) time.Time {
	left, at := r.SilentAfter, start.In(zone)
	if len(r.Hours)+len(r.Dates) == 0 {
		return at.Add(left)
	}
	for horizon := at.AddDate(9, 0, 0); at.Before(horizon); { // 02-29 can be eight years away
		minute, next := hours.number(at), 24*60
		for _, s := range r.Hours {
			for _, edge := range []int{s.From, s.To} {
				if edge > minute {
					next = min(next, edge)
				}
			}
		}
		end := at.Truncate(time.Minute).Add(time.Duration(next-minute) * time.Minute)
		if _, shift := at.ZoneBounds(); shift.After(at) && shift.Before(end) {
			end = shift // daylight saving moves the wall clock
		}
		if within(r.Hours, minute) && within(r.Dates, dates.number(at)) {
			if end.Sub(at) >= left {
				return at.Add(left)
			}
			left -= end.Sub(at)
		}
		at = end
	}
	return at
}

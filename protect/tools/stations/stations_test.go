package stations

import (
	"fmt"
	"testing"
	"time"

	"protect/protect/journal"
	"protect/protect/station"
)

const day = 24 * time.Hour

var monday = time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC)

func TestOverdue(t *testing.T) {
	always := func(time.Duration) bool { return true }
	byDay := func(at time.Duration) bool { return at%day >= 8*time.Hour && at%day < 18*time.Hour }
	oneOutage := func(at time.Duration) bool { return at < time.Hour || at > 9*time.Hour }
	for name, c := range map[string]struct {
		every, until, now time.Duration
		sends             func(time.Duration) bool
		want              State
	}{
		"hours of log, on time":     {5 * time.Minute, 4 * time.Hour, 4*time.Hour + 7*time.Minute, always, OK},
		"hours of log, stopped":     {5 * time.Minute, 4 * time.Hour, 4*time.Hour + 20*time.Minute, always, Overdue},
		"stopped for the next time": {5 * time.Minute, 12 * time.Hour, 13 * time.Hour, oneOutage, Overdue},
		"its third night":           {10 * time.Minute, 3 * day, 3*day + 5*time.Hour, byDay, OK},
		"daily, on time":            {day, 4 * day, 5 * day, always, OK},
		"heard twice":               {time.Hour, time.Hour, day, always, Learning},
		"weeks of log, at night":    {10 * time.Minute, 22 * day, 22*day + 5*time.Hour, byDay, OK},
		"weeks of log, by day":      {10 * time.Minute, 22*day + 10*time.Hour, 22*day + 13*time.Hour, byDay, Overdue},
		"dead since before --since": {time.Hour, 10 * day, 40 * day, always, Overdue},
	} {
		now := monday.Add(c.now)
		tally := New(now.Add(-7*day), time.UTC)
		for at := time.Duration(0); at <= c.until; at += c.every {
			for file := range time.Duration(3) {
				if c.sends(at) {
					tally.Add(journal.Event{Time: monday.Add(at + file*time.Second), Event: station.Received, Station: "57816"})
				}
			}
		}
		if row := tally.Report(now).Stations[0]; row.State != c.want {
			t.Errorf("%s: got %s (%s), want %s", name, row.State, row.Rhythm, c.want)
		}
	}
}

func TestFigures(t *testing.T) {
	tally := New(monday, time.UTC)
	add := func(n int, at time.Time, delay *int64) {
		for range n {
			tally.Add(journal.Event{Time: at, Event: station.Received, Station: "57816", DelayMS: delay})
		}
	}
	add(50, monday.Add(-time.Second), new(int64(9000)))
	add(196, monday, new(int64(-20)))
	add(1, monday, new(int64(1000)))
	add(1, monday, new(int64(1001)))
	add(2, monday, new(int64(60_000)))
	add(3, monday, new(int64(-60_000)))
	add(4, monday, nil)
	total := tally.Report(monday).Total
	if got := fmt.Sprint(total.Files, total.Timed, total.ClockAhead, *total.Within, *total.P99); got != "207 200 3 98.5 1001" {
		t.Error(got)
	}
}

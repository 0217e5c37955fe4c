package rhythm

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"protect/protect/testkit/traffic"
)

// on is a moment of a day, counted from Monday, 1 February 2027. Daylight saving begins on day 55.
func on(dayNumber int, hour float64) time.Time {
	return time.Date(2027, 2, 1+dayNumber, 0, int(hour*60), 0, 0, berlin)
}

func watched(feed traffic.Feed, until time.Time) *watcher {
	return new(watcher).watch(feed, *firstSeed, on(0, 0), until)
}

var (
	byDay    = everyTenMinutes.Between(6, 20)
	atOffice = traffic.Random(3*minute).Between(9, 17).Weekdays()
)

// steady feeds, with the time in which an outage on a weekday morning must be found.
var steady = []sample{
	always("every minute", everyMinute, 15*minute),
	always("hourly", hourly, 150*minute),
	always("by day", byDay, 45*minute),
	always("office", atOffice, 2*hour),
}

func TestOutagesDoNotBecomeNormal(t *testing.T) {
	type outage struct {
		from   time.Time
		length time.Duration
	}
	for name, outages := range map[string][]outage{
		"a short one":       {{on(22, 10), 4 * hour}},
		"three days":        {{on(21, 10), 3 * day}},
		"three weeks":       {{on(10, 10), 3 * week}},
		"two days in a row": {{on(22, 10), 4 * hour}, {on(23, 10), 4 * hour}},
		"a bad week": {
			{on(21, 10), 4 * hour}, {on(22, 12), 5 * hour}, {on(23, 9.5), 4 * hour}, {on(24, 12), 6 * hour},
			{on(25, 10), day},
		},
		"each longer than the last": {
			{on(14, 10), 4 * hour}, {on(17, 11), 8 * hour}, {on(22, 10), 16 * hour}, {on(28, 12), 32 * hour},
		},
	} {
		for _, s := range steady {
			feed := s.feed
			for _, o := range outages {
				feed = feed.Down(o.from, o.length)
			}
			w := watched(feed, on(32, 11))
			if len(w.alerts) != len(outages) || w.delay(nil) > s.promise {
				t.Errorf("%s, %s: alerts at %v, and the next is found in %v", s.name, name, w.alerts, w.delay(nil))
			}
		}
	}
}

func TestAFlappingFeedAlertsEachTime(t *testing.T) {
	feed := everyMinute
	for i := range 6 {
		feed = feed.Down(on(22, 10+float64(i)/2), 20*minute)
	}
	if w := watched(feed, on(23, 0)); len(w.alerts) != 6 || w.delay(nil) > 15*minute {
		t.Errorf("alerts at %v, and the next outage is found in %v", w.alerts, w.delay(nil))
	}
}

func TestAnOutageWhileLearningFades(t *testing.T) {
	for _, s := range steady {
		w := watched(s.feed.Down(on(2, 10), 30*hour), on(80, 11))
		if len(w.alerts) > 0 || w.delay(nil) > s.promise {
			t.Errorf("%s: alerts at %v, and an outage is found in %v", s.name, w.alerts, w.delay(nil))
		}
	}
}

func TestAChangedRhythmStopsAlerting(t *testing.T) {
	for _, c := range []struct {
		name       string
		from, to   traffic.Feed
		mostAlerts int
		quietAfter time.Duration
		foundIn    time.Duration
	}{
		{"every minute to hourly", everyMinute, hourly, 12, day, 150 * minute},
		{"hourly to daily", hourly, traffic.At(5*minute, 3), 7, 8 * day, 3 * day},
		{"daily to weekly", traffic.At(5*minute, 3), traffic.Every(week, 0), 4, 5 * week, 24 * day},
		{"always to by day", everyTenMinutes, byDay, 6, week, 45 * minute},
		{"always to weekdays", everyMinute, everyMinute.Weekdays(), 4, 5 * week, 15 * minute},
		{"always to office hours", everyMinute, atOffice, 7, 2 * week, 2 * hour},
		{"two hours later", byDay, everyTenMinutes.Between(8, 22), 5, week, 45 * minute},
		{"regular to random", everyMinute, traffic.Random(20 * minute), 20, 2 * week, 8 * hour},
		{"ten times slower", traffic.Random(minute), traffic.Random(10 * minute), 20, 2 * week, 4 * hour},
		{"hourly to every minute", hourly, everyMinute, 0, 0, 20 * minute},
		{"by day to always", byDay, everyMinute, 0, 0, 15 * minute},
	} {
		change := on(21, 12)
		w := watched(c.from.Then(change, c.to), on(86, 11))
		late := len(w.alerts) > 0 && w.alerts[len(w.alerts)-1].Sub(change) > c.quietAfter
		if late || len(w.alerts) > c.mostAlerts || w.delay(nil) > c.foundIn {
			t.Errorf("%s: %d alerts %v, and an outage is found in %v", c.name, len(w.alerts), w.alerts, w.delay(nil))
		}
	}
}

func TestAFeedThatStoppedForGoodStaysOverdue(t *testing.T) {
	for _, stop := range []time.Time{on(2, 11), on(22, 11)} {
		end := on(400, 0)
		w := watched(byDay.Down(stop, 1000*day), end)
		if len(w.alerts) != 1 || !w.Overdue(w.since, end) || w.alerts[0].Sub(latest(stop, on(8, 6))) > 3*hour {
			t.Errorf("stopped at %v: alerts at %v", stop, w.alerts)
		}
	}
}

func TestTheFirstWeekendIsNoOutageWheneverWatchingBegins(t *testing.T) {
	feed := everyTenMinutes.Only(withShortFridays)
	for start := on(0, 0); start.Before(on(7, 0)); start = start.Add(5 * hour) {
		if w := new(watcher).watch(feed, *firstSeed, start, start.Add(16*day)); len(w.alerts) > 0 {
			t.Errorf("watched from %v: alerts at %v", start, w.alerts)
		}
	}
}

func TestAHolidayAlertsOnceAndIsNotLearnt(t *testing.T) {
	w := watched(atOffice.Down(on(21, 0), day), on(28, 11))
	if len(w.alerts) != 1 || w.alerts[0].After(on(21, 11)) || w.delay(nil) > 2*hour {
		t.Errorf("alerts at %v, and an outage on the next Monday is found in %v", w.alerts, w.delay(nil))
	}
}

func TestAFeedThatDoesNotBeginItsDayIsFoundThatMorning(t *testing.T) {
	for _, c := range []struct {
		feed     traffic.Feed
		from, to time.Time
	}{{byDay, on(21, 6), on(21, 6.75)}, {atOffice, on(21, 9), on(21, 11)}} {
		w := watched(c.feed.Down(on(20, 22), week), on(22, 0))
		if len(w.alerts) != 1 || w.alerts[0].Before(c.from) || w.alerts[0].After(c.to) {
			t.Errorf("alerts at %v, want one from %v to %v", w.alerts, c.from, c.to)
		}
	}
}

func TestDaylightSavingRaisesNoAlarm(t *testing.T) {
	for _, name := range []string{"Europe/Berlin", "America/St_Johns", "Australia/Lord_Howe", "Asia/Kathmandu"} {
		zone, err := time.LoadLocation(name)
		if err != nil {
			t.Fatal(err)
		}
		for _, feed := range []traffic.Feed{byDay, byDay.In(time.UTC)} {
			if w := new(watcher).watch(feed, *firstSeed, on(0, 0).In(zone), on(300, 0)); len(w.alerts) > 0 {
				t.Errorf("%s: alerts at %v", name, w.alerts)
			}
		}
	}
}

func TestItJudgesAfterEightDaysAndFiveArrivals(t *testing.T) {
	weekly := traffic.At(0, 3).Only(func(at time.Time) bool { return at.Weekday() == time.Monday })
	for _, c := range []struct {
		feed  traffic.Feed
		until time.Time
		want  string
	}{
		{everyMinute, on(5, 0), "still learning: it needs another "},
		{everyMinute, on(8, 12), "gaps of 1m are usual, so a silence of 10m is too long"},
		{weekly, on(1, 3), "still learning: it needs another 6d21h and 4 more arrivals"},
		{weekly, on(27, 0), "still learning: it needs 1 more arrival"},
		{weekly, on(29, 0), "are usual, so a silence of 3w"},
		{byDay, on(20, 0), "busy 06:00-20:00 every day; a silence of "},
		{everyMinute.Between(9, 17).Weekdays(), on(20, 0), "busy 09:00-17:00 on weekdays; a silence of 10m"},
	} {
		w := watched(c.feed, c.until)
		if got := w.Describe(w.since, c.until); !strings.Contains(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
		if brief := w.Brief(w.since, c.until); (brief == "learning") != strings.Contains(c.want, "learning") {
			t.Errorf("%q is in brief %q", c.want, brief)
		}
	}
}

func TestWhatCouldNotBeSeenIsNoSilenceAndTeachesNothing(t *testing.T) {
	w := watched(everyMinute, on(10, 0))
	since := w.Unobserved(w.since, on(10, 0), on(10, 5))
	if w.Overdue(since, on(10, 5.1)) || !w.Overdue(since, on(10, 5.25)) {
		t.Error("the silence does not count from the end of maintenance")
	}
	if kept := w.Unobserved(since, on(10, 6), on(10, 7)); !kept.Equal(since) {
		t.Error("maintenance ended a silence that was too long before it")
	}
	for i := range 30 {
		w.ArrivedIn(since, Interval{From: since, To: on(11+i, 0), Arrivals: 1440})
		since = on(11+i, 0)
	}
	if got := w.Brief(since, since); got != "10m" {
		t.Errorf("missed passes made the limit %s", got)
	}
}

func TestNightlyBrokerRestartsDoNotHideTheEndOfADailyFeed(t *testing.T) {
	w := watched(traffic.At(0, 3), on(20, 12))
	since := w.since
	for night := 21; night < 23; night++ {
		since = w.Unobserved(since, on(night, 2.9), on(night, 3.1))
	}
	if !w.Overdue(since, on(22, 12)) {
		t.Error("it is not overdue")
	}
}

func TestRarePassesLearnWhatTheyCanSee(t *testing.T) {
	var r Rhythm
	since := on(0, 0)
	for range 10 * 24 * 4 {
		now := since.Add(15 * minute)
		r.ArrivedIn(since, Interval{From: since, To: now, Arrivals: 1, Previous: 15 * minute})
		since = now
	}
	if r.Overdue(since, since.Add(15*minute)) || !r.Overdue(since, since.Add(45*minute)) {
		t.Error(r.Describe(since, since))
	}
}

func TestTheTextIsShortAndComplete(t *testing.T) {
	for _, feed := range []traffic.Feed{everyMinute, atOffice.Down(on(15, 10), day), traffic.Random(8 * hour)} {
		w := watched(feed, on(17, 0))
		w.Unobserved(w.since, w.since, w.since.Add(second))
		text, _ := w.MarshalText()
		var read Rhythm
		if err := read.UnmarshalText(text); err != nil || read != w.Rhythm || len(text) != 51 {
			t.Errorf("%s: %v\n%+v\n%+v", text, err, read, w.Rhythm)
		}
	}
}

func TestDamagedTextIsRefusedOrHarmless(t *testing.T) {
	good, _ := watched(atOffice, on(17, 0)).MarshalText()
	for _, text := range []string{"", "?", string(good[:40]), string(good) + "AAAA", strings.Repeat("/", 51)} {
		if new(Rhythm).UnmarshalText([]byte(text)) == nil {
			t.Errorf("%q was accepted", text)
		}
	}
	const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
	chance := traffic.Seeded(1)
	for range 2000 {
		text := []byte(string(good))
		for range 1 + chance.IntN(30) {
			text[chance.IntN(len(text))] = letters[chance.IntN(len(letters))]
		}
		var r Rhythm
		if r.UnmarshalText(text) != nil {
			continue
		}
		r.Arrived(on(0, 0), on(chance.IntN(3), 1))
		if due, known := r.Due(on(3, 0)); known && due.Before(on(3, 0).Add(ShortestLimit)) {
			t.Fatalf("%s is due at %v: %s", text, due, r.Describe(on(3, 0), on(3, 0)))
		}
	}
}

func BenchmarkPass(b *testing.B) {
	for name, feed := range map[string]traffic.Feed{"always": everyMinute, "office": atOffice} {
		w := watched(feed, on(15, 11))
		for _, gap := range []time.Duration{minute, 15 * minute} {
			b.Run(fmt.Sprintf("%s/silent-%s", name, rounded(gap)), func(b *testing.B) {
				for b.Loop() {
					w.Overdue(w.since, w.since.Add(gap))
				}
			})
		}
		b.Run(name+"/arrival", func(b *testing.B) {
			for b.Loop() {
				r := w.Rhythm
				r.Arrived(w.since, w.since.Add(minute))
			}
		})
	}
}

package rhythm

import (
	"math"
	"slices"
	"time"
	_ "time/tzdata"

	"protect/protect/testkit/traffic"
)

const (
	second = time.Second
	minute = time.Minute
	hour   = time.Hour
)

var berlin, _ = time.LoadLocation("Europe/Berlin")

// sample is a healthy feed.
type sample struct {
	name string
	feed traffic.Feed
	// promise, if set, is the time within which nine outages in ten must be found.
	promise time.Duration
	// open, if set, tells the moments that count towards that time.
	open func(time.Time) bool
}

func always(name string, feed traffic.Feed, promise time.Duration) sample {
	return sample{name: name, feed: feed, promise: promise}
}

func daytime(name string, feed traffic.Feed, first, last float64, promise time.Duration) sample {
	return within(name, feed, hours(first, last), promise)
}

func office(name string, feed traffic.Feed, promise time.Duration) sample {
	return within(name, feed, hours(9, 17, time.Saturday, time.Sunday), promise)
}

func within(name string, feed traffic.Feed, open func(time.Time) bool, promise time.Duration) sample {
	return sample{name: name, feed: feed.Only(open), promise: promise, open: open}
}

func hours(first, last float64, daysOff ...time.Weekday) func(time.Time) bool {
	return func(at time.Time) bool {
		return first <= traffic.HourOf(at) && traffic.HourOf(at) < last && !slices.Contains(daysOff, at.Weekday())
	}
}

// wave is a share that peaks at 14:00, falls to least at 02:00, and is halved on weekends.
func wave(least float64) func(time.Time) float64 {
	return func(at time.Time) float64 {
		share := math.Pow(least, (1-math.Cos((traffic.HourOf(at)-14)*math.Pi/12))/2)
		if at.Weekday() == time.Saturday || at.Weekday() == time.Sunday {
			return share / 2
		}
		return share
	}
}

func withLunch(at time.Time) bool {
	return hours(8.5, 17.5, time.Saturday, time.Sunday)(at) && !hours(12.25, 13)(at)
}

func withShortFridays(at time.Time) bool {
	return hours(8, 17, time.Saturday, time.Sunday)(at) && (at.Weekday() != time.Friday || at.Hour() < 14)
}

func byDayInUTC(at time.Time) bool { return hours(6, 20)(at.UTC()) }

func notSundayAtThree(at time.Time) bool { return at.Weekday() != time.Sunday || at.Hour() != 3 }

var (
	everyMinute     = traffic.Every(minute, 10*second)
	everyTenMinutes = traffic.Every(10*minute, 30*second)
	hourly          = traffic.Every(hour, 5*minute)
	twiceADay       = traffic.At(20*minute, 0, 12)
	busyDays        = traffic.Random(minute).Between(7, 21)
)

var samples = []sample{
	always("every minute", everyMinute, 15*minute),
	always("hourly", hourly, 150*minute),
	always("twice a day", twiceADay, 2*day),
	always("at 08:00 and 17:00", traffic.At(5*minute, 8, 17), 2*day),
	daytime("every 10 minutes, 06:00-20:00", everyTenMinutes, 6, 20, 45*minute),
	daytime("every 10 minutes, 06:30-19:30", everyTenMinutes, 6.5, 19.5, 90*minute),
	within("every 10 minutes, 06:00-20:00 UTC", everyTenMinutes, byDayInUTC, 45*minute),
	office("office hours, every 15 minutes", traffic.Every(15*minute, 3*minute), 2*hour),
	office("office hours, every 30 minutes", traffic.Every(30*minute, 3*minute), 2*hour),
	office("office hours, random, mean 2 minutes", traffic.Random(2*minute), 2*hour),
	office("office hours, random, mean 5 minutes", traffic.Random(5*minute), 2*hour),
	office("office hours, random, mean 10 minutes", traffic.Random(10*minute), 0),
	office("office hours, random, mean 30 minutes", traffic.Random(30*minute), 0),
	within("office hours with lunch", traffic.Random(3*minute), withLunch, 3*hour),
	within("office hours, short Fridays", traffic.Random(3*minute), withShortFridays, 0),
	within("shop, closed on Sundays", traffic.Random(3*minute), hours(9, 19, time.Sunday), 2*hour),
	within("office, Sunday to Thursday", traffic.Random(3*minute), hours(9, 17, time.Friday, time.Saturday), 2*hour),
	within("every minute on weekdays", everyMinute, hours(0, 24, time.Saturday, time.Sunday), 15*minute),
	within("every minute, weekly maintenance", everyMinute, notSundayAtThree, 20*minute),
	always("every 5 minutes, 5% skipped", traffic.Every(5*minute, 20*second).Skipping(0.05), 0),
	always("hourly, 1% skipped", hourly.Skipping(0.01), 0),
	always("hourly, 10% skipped", hourly.Skipping(0.1), 0),
	daytime("hourly by day, on the hour", traffic.At(3*minute, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18), 6.9, 18.1, 3*hour),
	always("four synoptic hours, UTC", traffic.At(5*minute, 0, 6, 12, 18).Bursts(40, 40*minute).In(time.UTC), 15*hour),
	always("daily", traffic.At(30*minute, 3), 3*day),
	always("daily, 3% skipped", traffic.At(5*minute, 3.5).Skipping(0.03), 0),
	always("daily on weekdays", traffic.At(10*minute, 7.5).Weekdays(), 0),
	always("nightly batch", traffic.At(20*minute, 1).Bursts(400, 3*hour), 60*hour),
	always("weekly", traffic.Every(week, hour), 25*day),
	always("random, mean 1 minute", traffic.Random(minute), 0),
	always("random, mean 10 minutes", traffic.Random(10*minute), 0),
	always("random, mean 1 hour", traffic.Random(hour), 0),
	always("random, mean 8 hours", traffic.Random(8*hour), 0),
	always("random, mean 2 days", traffic.Random(2*day), 0),
	always("random bursts", traffic.Random(2*hour).Bursts(50, 15*minute), 0),
	always("busy days, nights mean 5 minutes", traffic.Merge(busyDays, traffic.Random(5*minute)), 0),
	always("busy days, nights mean 15 minutes", traffic.Merge(busyDays, traffic.Random(15*minute)), 0),
	always("busy days, nights mean 1 hour", traffic.Merge(busyDays, traffic.Random(hour)), 0),
	always("daily wave, peak mean 30 seconds", traffic.Random(30*second).Thinned(wave(0.03)), 0),
	always("daily wave, peak mean 5 minutes", traffic.Random(5*minute).Thinned(wave(0.1)), 0),
	always("daily wave, peak mean 30 minutes", traffic.Random(30*minute).Thinned(wave(0.05)), 0),
}

// No limit is both useful and safe for gaps whose record is beaten many times over.
var longTailed = []sample{
	always("log-normal gaps, sigma 1", traffic.Gaps(traffic.LogNormal(5*minute, 1)), 0),
	always("log-normal gaps, sigma 2", traffic.Gaps(traffic.LogNormal(5*minute, 2)), 0),
	always("Pareto gaps, power 2.5", traffic.Gaps(traffic.Pareto(3*minute, 2.5)), 0),
	always("Pareto gaps, power 1.5", traffic.Gaps(traffic.Pareto(3*minute, 1.5)), 0),
}

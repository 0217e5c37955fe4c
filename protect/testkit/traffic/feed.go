// Package traffic makes up what happens to queues, from a seed: when messages arrive, how consumers work on them, and
// when the watchdog gets to look.
package traffic

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// Day and Week are lengths without regard to daylight saving.
const (
	Day  = 24 * time.Hour
	Week = 7 * Day
)

// Seeded returns a source of chance that always gives the same numbers for the same seed.
func Seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 0x70726f74656374)) }

// Feed returns, in order, the moments at which messages arrive. Its timetable follows the timezone of from.
type Feed func(chance *rand.Rand, from, to time.Time) []time.Time

// Every is a feed with a fixed period and a random phase. Each run is up to jitter early or late.
func Every(period, jitter time.Duration) Feed {
	return func(chance *rand.Rand, from, to time.Time) []time.Time {
		var arrivals []time.Time
		for at := from.Add(between(chance, 0, period)); at.Before(to); at = at.Add(period) {
			arrivals = append(arrivals, at.Add(between(chance, -jitter, jitter)))
		}
		return tidy(arrivals, from, to)
	}
}

// At is a feed that runs at the given hours of each day, such as 6.5 for 06:30, up to jitter early or late.
func At(jitter time.Duration, hours ...float64) Feed {
	return func(chance *rand.Rand, from, to time.Time) []time.Time {
		var arrivals []time.Time
		for date := from; date.Before(to.Add(Day)); date = date.AddDate(0, 0, 1) {
			for _, hour := range hours {
				at := time.Date(date.Year(), date.Month(), date.Day(), 0, int(hour*60), 0, 0, date.Location())
				arrivals = append(arrivals, at.Add(between(chance, -jitter, jitter)))
			}
		}
		return tidy(arrivals, from, to)
	}
}

// Lengths draws the length of a gap or of a task.
type Lengths func(chance *rand.Rand) time.Duration

// Uniform lengths lie anywhere between two bounds.
func Uniform(least, most time.Duration) Lengths {
	return func(chance *rand.Rand) time.Duration { return between(chance, least, most) }
}

// Exponential lengths are the gaps of a Poisson process.
func Exponential(mean time.Duration) Lengths {
	return func(chance *rand.Rand) time.Duration { return scale(mean, chance.ExpFloat64()) }
}

// LogNormal lengths have a long tail: with a sigma of 1, one in a hundred is ten times the median.
func LogNormal(median time.Duration, sigma float64) Lengths {
	return func(chance *rand.Rand) time.Duration { return scale(median, math.Exp(sigma*chance.NormFloat64())) }
}

// Pareto lengths have a tail that falls by a power, which is the heavier the smaller the power is.
func Pareto(least time.Duration, power float64) Lengths {
	return func(chance *rand.Rand) time.Duration { return scale(least, math.Exp(chance.ExpFloat64()/power)) }
}

// Gaps is a feed whose gaps are drawn one by one.
func Gaps(lengths Lengths) Feed {
	return func(chance *rand.Rand, from, to time.Time) []time.Time {
		var arrivals []time.Time
		for at := from.Add(lengths(chance)); at.Before(to); at = at.Add(lengths(chance)) {
			arrivals = append(arrivals, at)
		}
		return arrivals
	}
}

// Random is a feed whose messages arrive independently of each other.
func Random(meanGap time.Duration) Feed { return Gaps(Exponential(meanGap)) }

// Merge is all the feeds at once.
func Merge(feeds ...Feed) Feed {
	return func(chance *rand.Rand, from, to time.Time) []time.Time {
		var arrivals []time.Time
		for _, feed := range feeds {
			arrivals = append(arrivals, feed(chance, from, to)...)
		}
		return tidy(arrivals, from, to)
	}
}

// Bursts turns each arrival into up to most messages within the given time.
func (f Feed) Bursts(most int, within time.Duration) Feed {
	return func(chance *rand.Rand, from, to time.Time) []time.Time {
		var arrivals []time.Time
		for _, at := range f(chance, from, to) {
			for range 1 + chance.IntN(most) {
				arrivals = append(arrivals, at.Add(between(chance, 0, within)))
			}
		}
		return tidy(arrivals, from, to)
	}
}

// Thinned keeps each arrival with the probability that share gives for its moment.
func (f Feed) Thinned(share func(time.Time) float64) Feed {
	return func(chance *rand.Rand, from, to time.Time) []time.Time {
		return slices.DeleteFunc(f(chance, from, to), func(at time.Time) bool { return chance.Float64() >= share(at) })
	}
}

// Only keeps the arrivals at the moments that keep accepts.
func (f Feed) Only(keep func(time.Time) bool) Feed {
	return func(chance *rand.Rand, from, to time.Time) []time.Time {
		return slices.DeleteFunc(f(chance, from, to), func(at time.Time) bool { return !keep(at) })
	}
}

// Skipping loses the given share of the runs.
func (f Feed) Skipping(share float64) Feed {
	return f.Thinned(func(time.Time) float64 { return 1 - share })
}

// Between keeps the arrivals between two hours of the day.
func (f Feed) Between(first, last float64) Feed {
	return f.Only(func(at time.Time) bool { return first <= HourOf(at) && HourOf(at) < last })
}

// Except drops the arrivals on the given days of the week.
func (f Feed) Except(days ...time.Weekday) Feed {
	return f.Only(func(at time.Time) bool { return !slices.Contains(days, at.Weekday()) })
}

// Weekdays drops the arrivals on weekends.
func (f Feed) Weekdays() Feed { return f.Except(time.Saturday, time.Sunday) }

// Down drops the arrivals during an outage.
func (f Feed) Down(from time.Time, length time.Duration) Feed {
	return f.Only(func(at time.Time) bool { return at.Before(from) || at.Sub(from) >= length })
}

// In keeps the feed's timetable in another timezone than the watcher's.
func (f Feed) In(zone *time.Location) Feed {
	return func(chance *rand.Rand, from, to time.Time) []time.Time {
		arrivals := f(chance, from.In(zone), to)
		for i, at := range arrivals {
			arrivals[i] = at.In(from.Location())
		}
		return arrivals
	}
}

// Then changes to another feed at the given moment.
func (f Feed) Then(change time.Time, next Feed) Feed {
	return func(chance *rand.Rand, from, to time.Time) []time.Time {
		return append(f(chance, from, change), next(chance, change.In(from.Location()), to)...)
	}
}

// HourOf is the time of day in hours, such as 6.5 for 06:30.
func HourOf(at time.Time) float64 {
	hour, minute, _ := at.Clock()
	return float64(hour) + float64(minute)/60
}

func tidy(arrivals []time.Time, from, to time.Time) []time.Time {
	slices.SortFunc(arrivals, time.Time.Compare)
	return slices.DeleteFunc(arrivals, func(at time.Time) bool { return at.Before(from) || !at.Before(to) })
}

func between(chance *rand.Rand, least, most time.Duration) time.Duration {
	return least + scale(most-least, chance.Float64())
}

func scale(d time.Duration, factor float64) time.Duration { return time.Duration(float64(d) * factor) }

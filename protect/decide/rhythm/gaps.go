package rhythm

import (
	"math"
	"time"
)

const (
	shortestLimit = 10 * time.Minute
	longestGap    = 800 * day

	// The averages look back about this far, and the longest gap is kept for one to two such spans.
	memorySpan = 3 * week
	// A slow feed needs longer to show this many gaps.
	memoryGaps = 40
)

// gaps sums up the gaps between arrivals on one clock, in minutes. In the averages a gap weighs as much as it lasted,
// so a burst of a thousand messages says no more than the minute that it took.
type gaps struct {
	watched fine // the weight behind the averages
	usual   fine // the average gap
	spread  fine // the average square of how far a gap exceeds the usual one

	longest, longestBefore coarse // in this span of memory, and in the one before
}

// limit is the length that a healthy gap reaches less than once a year. A punctual feed may skip one run. The spread
// adds what chance needs: arrivals at random get about 13 times their mean gap, and bursty ones more.
func (g *gaps) limit() time.Duration {
	usual := g.usual.value()
	if usual == 0 {
		return shortestLimit
	}
	fewSamples := 1 + 20*usual/max(usual, g.watched.value())
	byChance := 2.25*usual + 13*fewSamples*g.spread.value()/usual
	byRecord := 1.6 * max(g.longest, g.longestBefore).value()
	return max(shortestLimit, duration(max(byChance, byRecord)))
}

// learn takes a gap of the given length on this clock, which lasted from since to now.
func (g *gaps) learn(length time.Duration, since, now time.Time) {
	if length <= 0 {
		return
	}
	gap := min(length, longestGap).Minutes()
	usual, spread := g.usual.value(), g.spread.value()
	if g.watched == 0 {
		usual = gap
	}
	watched := min(g.watched.value()+gap, max(memorySpan.Minutes(), memoryGaps*usual, gap))
	share := gap / watched
	usual += share * (gap - usual)
	excess := max(0, gap-usual)
	spread += share * (excess*excess - spread)

	g.longest = max(g.longest, toCoarse(gap))
	if crossings(memorySpan, since, now) > 0 {
		g.longestBefore, g.longest = g.longest, toCoarse(gap)
	}
	// An average never quite forgets one huge gap, so it is held to what the remembered gaps could have given.
	longest := max(g.longest, g.longestBefore).value()
	usual = min(usual, longest)
	spread = min(spread, (longest-usual)*(longest-usual))

	dither := ditherAt(now)
	g.watched = toFine(watched, dither)
	g.usual = toFine(usual, dither)
	g.spread = toFine(spread, dither)
}

// fine is a number from 0 to 10^12 in two bytes, on a logarithmic scale with steps of 0.04%.
type fine uint16

const fineSteps = 2300

func (f fine) value() float64 { return math.Exp(float64(f)/fineSteps) - 1 }

// toFine rounds up if the fraction of a step and the dither make a whole. One gap moves an average by less than a
// step, and plain rounding would lose every such move.
func toFine(value, dither float64) fine {
	return fine(min(math.Log(value+1)*fineSteps+dither, math.MaxUint16))
}

// ditherAt is spread evenly from 0 to 1, and is the same whenever the same arrivals are replayed.
func ditherAt(now time.Time) float64 {
	const goldenRatio = 0x9E3779B97F4A7C15
	mixed := uint64(now.Unix()) * goldenRatio
	mixed = (mixed ^ mixed>>32) * goldenRatio
	return float64(mixed>>32) / (1 << 32)
}

// coarse is a number of minutes, up to two years, in one byte with steps of 6%.
type coarse uint8

const coarseSteps = 18

func (c coarse) value() float64 { return math.Exp(float64(c)/coarseSteps) - 1 }

func toCoarse(minutes float64) coarse {
	return coarse(min(math.Ceil(math.Log(minutes+1)*coarseSteps), math.MaxUint8))
}

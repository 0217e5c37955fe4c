package rhythm

import (
	"math"
	"time"
)

const (
	// ShortestLimit is the least silence that is ever too long.
	ShortestLimit = 10 * time.Minute
	longestGap    = 800 * day

	// A punctual feed may skip one run, and be a little late with the next.
	punctualFactor = 2.25

	// The averages look back about this far, and the longest gap is kept for one to two such spans.
	memorySpan = 3 * week
	// A slow feed needs longer to show this many gaps, for the averages and for the longest.
	memoryGaps = 40
	recordGaps = 12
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
		return ShortestLimit
	}
	samples := max(1, g.watched.value()/usual)
	fewSamples := 1 + 2.5/math.Sqrt(samples) + 15/samples
	byChance := punctualFactor*usual + 12.5*fewSamples*g.spread.value()/usual
	margin := 1.6 + 6/samples
	if g.spread.value() > 0.15*usual*usual {
		// An uneven feed whose record is far beyond what chance gives has a long tail, and will beat it by far.
		margin = max(margin, min(g.record()/usual/3.2, 3))
	}
	return max(ShortestLimit, duration(max(byChance, margin*g.record())))
}

func (g *gaps) record() float64 { return max(g.longest, g.longestBefore).value() }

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
	excess := max(0, gap-usual)
	usual += share * (gap - usual)
	spread = (1 - share) * (spread + share*excess*excess)

	g.longest = max(g.longest, toCoarse(gap))
	if crossings(recordSpan(usual), since, now) > 0 {
		g.longestBefore = g.longest
		g.longest = toCoarse(gap)
	}
	// An average never quite forgets one huge gap, so it is held to what the remembered gaps could have given.
	longest := g.record()
	usual = min(usual, longest)
	spread = min(spread, (longest-usual)*(longest-usual)/3)

	dither := ditherAt(now)
	g.watched = toFine(watched, dither)
	g.usual = toFine(usual, dither)
	g.spread = toFine(spread, dither)
}

// recordSpan is long enough for several gaps. It doubles, so that it does not move with every change of the average.
func recordSpan(usual float64) time.Duration {
	span := memorySpan
	for span.Minutes() < recordGaps*usual && span < longestGap {
		span *= 2
	}
	return span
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

const (
	coarseSteps = 18
	// A number is rounded up, so this much of it stays within its step.
	recordPrecision = 0.97
)

func (c coarse) value() float64 { return math.Exp(float64(c)/coarseSteps) - 1 }

func toCoarse(minutes float64) coarse {
	return coarse(min(math.Ceil(math.Log(minutes+1)*coarseSteps), math.MaxUint8))
}

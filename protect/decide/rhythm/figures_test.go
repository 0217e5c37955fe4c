package rhythm

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"protect/protect/testkit/traffic"
)

var (
	years     = flag.Int("years", 0, "print false alarms and delays over this many years of each feed")
	firstSeed = flag.Int("seed", 1, "the seed of the first year")
)

// score is how a healthy feed fared. Each run begins with nothing learnt, at a random moment of the year.
type score struct {
	falseAlarms  int
	delays, gaps []time.Duration
}

func scoreOf(s sample, runs int, length time.Duration) score {
	var total score
	for seed := *firstSeed; seed < *firstSeed+runs; seed++ {
		from := time.Date(2027, 1, 1, 0, traffic.Seeded(-seed).IntN(365*24*60), 0, 0, berlin)
		var w watcher
		w.probe = func(now time.Time) {
			if !w.Learning(w.since, w.since) && (s.open == nil || s.open(now)) {
				total.delays = append(total.delays, w.delay(s.open))
			}
		}
		w.watch(s.feed, seed, from, from.Add(length))
		total.falseAlarms += len(w.alerts)
		total.gaps = append(total.gaps, w.gaps...)
	}
	slices.Sort(total.delays)
	return total
}

func (s score) delay(percent int) time.Duration { return s.delays[len(s.delays)*percent/100] }

func TestHealthyFeedsAreLeftAloneAndTheirEndIsFoundInTime(t *testing.T) {
	const length = 73 * day
	falseAlarms := 0
	for _, sample := range samples {
		score := scoreOf(sample, 1, length)
		falseAlarms += score.falseAlarms
		if sample.promise > 0 && (score.falseAlarms > 0 || score.delay(90) > sample.promise) {
			t.Errorf("%s: %d false alarms, and outages found in %v", sample.name, score.falseAlarms, score.delay(90))
		}
	}
	if queueYears := len(samples) * int(length/day) / 365; falseAlarms >= queueYears {
		t.Errorf("%d false alarms in %d queue-years", falseAlarms, queueYears)
	}
}

// TestFigures prints the table of docs/learning.md.
func TestFigures(t *testing.T) {
	if *years == 0 {
		return
	}
	all := slices.Concat(samples, longTailed)
	var scores []score
	var gaps []time.Duration
	falseAlarms := 0
	for _, sample := range all {
		score := scoreOf(sample, *years, 365*day)
		scores = append(scores, score)
		gaps = append(gaps, score.gaps...)
		falseAlarms += score.falseAlarms
	}
	fmt.Println("| Feed | False alarms a year | Found in, median | Found in, 9 of 10 |")
	for i, score := range scores {
		fmt.Printf("| %s | %.2f | %s | %s |\n", all[i].name, float64(score.falseAlarms)/float64(*years),
			rounded(score.delay(50)), rounded(score.delay(90)))
	}
	queueYears := len(all) * *years
	fmt.Printf("auto: %.2f false alarms in a queue-year\n", float64(falseAlarms)/float64(queueYears))
	slices.Sort(gaps)
	best := gaps[len(gaps)-queueYears] // the shortest limit with less than one false alarm in a queue-year
	for _, limit := range []time.Duration{15 * minute, 150 * minute, 2 * day, 3 * day, best} {
		shorter, _ := slices.BinarySearch(gaps, limit)
		fmt.Printf("%s: %.2f false alarms in a queue-year\n", rounded(limit), float64(len(gaps)-shorter)/float64(queueYears))
	}
}

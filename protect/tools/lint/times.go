package lint

import (
	"time"

	"protect/protect/rules"
	"protect/protect/text"
)

const shortestWait = 10 * time.Second // two of the broker's 5 s statistics

func shortWaits(_ *subject, r *rules.Rule) (problems []Problem) {
	for _, wait := range []struct {
		key         string
		length      time.Duration
		zeroIsMeant bool
	}{
		{"for", r.For, true},
		{"lagging_after", r.LaggingAfter, true},
		{"silent_after", r.SilentAfter, true},
		{"forward_within", r.ForwardWithin, false},
	} {
		if wait.length >= shortestWait || wait.length == 0 && wait.zeroIsMeant {
			continue
		}
		problems = append(problems, warningAt(lineOf(r, wait.key), "allow at least "+text.Duration(shortestWait),
			"%s is too short: the broker's statistics are up to 5s old, so a working queue can look still", wait.key))
	}
	return problems
}

func idleCalendar(_ *subject, r *rules.Rule) (problems []Problem) {
	if r.WatchesSilence() {
		return nil
	}
	for _, key := range []string{"hours", "dates"} {
		if layer, line := r.Origin(key); layer != nil && layer.Name == "rule" {
			problems = append(problems, warningAt(line, "it limits what counts as silence, not when restarts happen",
				"%s has no effect without silent_after", key))
		}
	}
	return problems
}

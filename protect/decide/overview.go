package decide

import (
	"slices"
	"time"

	"protect/protect/reading"
	"protect/protect/rules"
)

// WantsOfFew says what Explain and Replay will need to see. A queue that the memory times is not
// replayed, so it needs no samples but its own; and only its depths once its pace is known.
func WantsOfFew(memory *Memory, watches []rules.Watch, timed func(rules.Watch) bool) Wants {
	needs := map[rules.ID]reading.Need{}
	for _, w := range watches {
		need := needOf(w.Rule)
		need.Explain = true
		need.Past = reading.FullPast
		if timed(w) {
			need.Past = reading.OwnPast
			if m := memory.Queues.get(w.ID); !w.AutoFor || m != nil && m.Pace.known().Run == longestRun {
				need.Past = reading.DepthPast
			}
		}
		needs[w.ID] = need
	}
	for _, w := range watches {
		if w.Upstream.Name == "" || w.Unsafe != nil {
			continue
		}
		need := needs[w.Upstream]
		need.Arrivals = true
		if !timed(w) {
			need.Past = reading.FullPast
		}
		needs[w.Upstream] = need
	}
	wants := Wants{}
	for id, need := range needs {
		wants.add(id, need)
		wants[id.Place].Need = func(name string) (reading.Need, bool) {
			need, wanted := needs[id.ID(name)]
			return need, wanted
		}
	}
	return wants
}

// WantsOfAll says what ExplainAll will need to see of the chosen queues in some places, watched or
// not. Those that are watched are read as a pass reads them, so that their counters can be compared.
func WantsOfAll(file *rules.File, memory *Memory, places []rules.Place, chosen func(rules.ID) bool, now time.Time) Wants {
	wants := WantsOf(file, memory, now)
	unwatched := map[*rules.Rule]reading.Need{nil: needOf(file.Defaults)}
	for _, place := range places {
		wants.add(place.ID(""), unwatched[nil])
	}
	hasUpstreams := false
	for _, r := range file.Rules {
		hasUpstreams = hasUpstreams || r.Enabled && r.Upstream.Name != ""
		if !r.Enabled && slices.Contains(places, r.Place) {
			unwatched[r] = needOf(r)
			wants.add(r.ID(""), unwatched[r])
		}
	}
	for place, want := range wants {
		if !hasUpstreams && !slices.Contains(places, place) {
			delete(wants, place)
		}
		ofPass := want.Need
		want.Any.Traits = false // they only say whether a queue will be missed later
		want.Need = func(name string) (need reading.Need, wanted bool) {
			if ofPass != nil {
				need, wanted = ofPass(name)
			}
			if !chosen(place.ID(name)) {
				return reading.Need{Arrivals: true}, wanted && hasUpstreams && need.Arrivals
			}
			if own, isUnwatched := unwatched[file.RuleFor(place.ID(name))]; isUnwatched {
				own.Arrivals = own.Arrivals || need.Arrivals
				need = own
			}
			need.Traits = false
			return need, true
		}
	}
	return wants
}

// ExplainAll gives the verdicts that Pass would, without what it would do about them. It uses up memory.
func ExplainAll(file *rules.File, memory *Memory, watches []rules.Watch, readings Readings, now time.Time) (reports []*Report) {
	r := begin(file, memory, readings, now)
	r.findWatched()
	r.observeBrokers()
	for _, w := range watches {
		c := r.examine(w, memory.Queues.get(w.ID))
		if report := c.report(); c.sight != absent || len(report.Findings) > 0 {
			reports = append(reports, report)
		}
	}
	return reports
}

// IsGuess reports whether the limit stands in for a pace that is not known yet.
func (l Limit) IsGuess() bool { return l.Why != "" && l.Duration == unknownLimit }

// CanStall reports whether Limit means anything: nobody is expected to empty a stream or a delay queue,
// a `when` that reads nothing and is false stays false, and work that cannot be seen is no evidence.
func (r *Report) CanStall() bool {
	f := r.of.facts
	neverBacklog := len(f.When.Fields) == 0 && !f.When.ReadsAll && !f.work.backlog && len(f.Servers) == 0
	return !neverBacklog && !f.work.unseen && (!f.queue.Stream || f.Progress != nil) && (f.queue.Messages == 0 || !isDelayQueue(f))
}

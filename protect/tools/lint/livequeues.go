package lint

import (
	"fmt"
	"maps"
	"slices"

	"protect/protect/decide"
	"protect/protect/journal"
	"protect/protect/rules"
	"protect/protect/text"
)

// name says where a queue is only if there are several places.
func (s *shown) name(id rules.ID) string {
	if len(s.readings) > 1 {
		return id.String()
	}
	return id.Name
}

// listOf is a result that counts and lists some things, if there are any.
func listOf(severity Severity, subject, what string, things []string) []Problem {
	if len(things) == 0 {
		return nil
	}
	return []Problem{{Severity: severity, Subject: subject, Text: fmt.Sprint(len(things), " ", what), Details: things}}
}

// tryQueues holds the watched queues against their rules, where the broker could be read.
func tryQueues(s *subject) (problems []Problem) {
	shown := s.brokers()
	var missing, unknown []string
	judged := 0
	for _, r := range shown.reports {
		i := slices.IndexFunc(r.Findings, func(f decide.Finding) bool { return f.Kind == journal.Unknown })
		switch {
		case shown.readings[r.ID.Place].Err != nil:
		case r.Verdict == journal.Missing:
			missing = append(missing, fmt.Sprintf("line %d: %s", r.Line, shown.name(r.ID)))
		case i >= 0:
			unknown = append(unknown, fmt.Sprintf("line %d: %s: %s", r.Line, shown.name(r.ID), r.Findings[i].Reason))
		default:
			judged++
		}
	}
	if judged > 0 {
		problems = append(problems, tried("queues", nil, fmt.Sprint(judged, " watched")))
	}
	return slices.Concat(problems,
		listOf(Error, "queues", "named by a rule, but missing", missing), listOf(Error, "queues", "cannot be judged", unknown))
}

// onlyAlerts reports whether a rule says in so many words that it restarts nothing, as one for
// temporary queues does.
func onlyAlerts(r *rules.Rule) bool { return r.Sets("servers") && len(r.Servers) == 0 }

// tryCoverage finds the queues without a rule, and the patterns without a queue.
func tryCoverage(s *subject) []Problem {
	shown := s.brokers()
	var uncovered, idle []string
	used := map[*rules.Rule]bool{}
	for place, vhost := range shown.readings {
		for queue := range vhost.Queues {
			r := s.RuleFor(place.ID(queue))
			used[r] = true
			if r == nil {
				uncovered = append(uncovered, shown.name(place.ID(queue)))
			}
		}
	}
	slices.Sort(uncovered)
	for r := range s.enabledRules() {
		mayBeIdle := r.Match == ".*" && len(r.Servers) == 0 || onlyAlerts(r)
		if r.Match != "" && !used[r] && !mayBeIdle && shown.readings[r.Place].Err == nil {
			idle = append(idle, fmt.Sprintf("line %d: %s", r.Line, text.Shorten(r.Match, 100)))
		}
	}
	return slices.Concat(
		listOf(Warning, "queues", "covered by no rule", uncovered),
		listOf(Warning, "patterns", "with no queue: mistyped, or not in use yet, so no script was checked", idle))
}

// blindSpots says which hangs the broker could not show.
func blindSpots(s *subject) (problems []Problem) {
	shown := s.brokers()
	queues := map[string][]string{}
	for _, r := range shown.reports {
		if onlyAlerts(r.Rule) {
			continue
		}
		for _, spot := range r.BlindSpots() {
			queues[spot] = append(queues[spot], fmt.Sprintf("line %d: %s", r.Line, shown.name(r.ID)))
		}
	}
	for _, spot := range slices.Sorted(maps.Keys(queues)) {
		problems = append(problems, listOf(Warning, "queues", "where "+spot, queues[spot])...)
	}
	return problems
}

// Package lint finds what is wrong in a rules file that loads.
package lint

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"

	"protect/protect/rules"
)

// check is one thing that lint looks for.
type check struct {
	name   string
	online bool // it needs more than the file: a broker, a server, a secret or the state
	find   func(*subject) []Problem
}

// checks run in this order, which is also the order in which online results are shown.
var checks = []check{
	{name: "file/empty", find: emptyFile},
	{name: "file/max-restarts", find: noRestartAllowed},
	{name: "file/unused-group", find: unusedGroups},
	{name: "file/readable-secret", find: readableSecrets},
	{name: "queue/repeated", find: repeatedQueues},
	{name: "queue/name", find: oddQueueNames},
	{name: "queue/takes-from-match", find: eachEnabledRule(takesFromMatch)},
	{name: "match/shadowed", find: shadowedMatches},
	{name: "restart/no-servers", find: eachEnabledRule(noServers)},
	{name: "restart/path", find: eachEnabledRule(oddPaths)},
	{name: "restart/timeout", find: eachEnabledRule(longTimeout)},
	{name: "time/too-short", find: eachEnabledRule(shortWaits)},
	{name: "time/calendar", find: eachEnabledRule(idleCalendar)},
	{name: "jq/fields", find: eachExpression(doubtfulFields)},
	{name: "jq/quoted-number", find: eachExpression(quotedNumbers)},
	{name: "jq/result", find: eachExpression(resultOnSamples)},
	{name: "jq/true-of-null", find: eachExpression(trueOfNull)},
	{name: "send/backup-code", find: missingBackupCodes},
	{name: "live/state", online: true, find: tryState},
	{name: "live/log", online: true, find: tryLog},
	{name: "live/notifiers", online: true, find: tryNotifiers},
	{name: "live/vhosts", online: true, find: tryVhosts},
	{name: "live/nodes", online: true, find: eachBroker(tryNodes)},
	{name: "live/alarms", online: true, find: eachBroker(tryAlarms)},
	{name: "live/metrics", online: true, find: eachBroker(tryMetrics)},
	{name: "live/counters", online: true, find: eachBroker(tryCounters)},
	{name: "live/queues", online: true, find: tryQueues},
	{name: "live/coverage", online: true, find: tryCoverage},
	{name: "live/blind-spots", online: true, find: blindSpots},
	{name: "live/servers", online: true, find: tryServers},
}

// subject is what the checks look at. What several online checks share belongs here too.
type subject struct {
	*rules.File
	ctx      context.Context // for online checks only
	progress func(string)    // likewise: says what is being waited for
	shown    *shown          // see brokers
}

// Check runs the offline checks, and returns the problems in line order. It reads no secret.
func Check(file *rules.File) []Problem {
	problems := run(&subject{File: file}, false)
	slices.SortFunc(problems, func(a, b Problem) int { return cmp.Or(a.Line-b.Line, strings.Compare(a.Text, b.Text)) })
	return problems
}

// CheckLive runs the online checks, which also report what is Fine. It restarts nothing, sends no
// alert and leaves no file.
func CheckLive(ctx context.Context, file *rules.File, progress func(string)) []Problem {
	return run(&subject{File: file, ctx: ctx, progress: progress}, true)
}

func run(s *subject, online bool) (problems []Problem) {
	for _, c := range checks {
		if c.online != online {
			continue
		}
		for _, p := range c.find(s) {
			p.Check = c.name
			p.File = s.Name
			problems = append(problems, p)
		}
	}
	return problems
}

func (s *subject) enabledRules() iter.Seq[*rules.Rule] {
	return func(yield func(*rules.Rule) bool) {
		for _, r := range s.Rules {
			if r.Enabled && !yield(r) {
				return
			}
		}
	}
}

// eachEnabledRule makes a check of one for a single rule. A line of a group is wrong once, however
// many rules use it.
func eachEnabledRule(find func(*subject, *rules.Rule) []Problem) func(*subject) []Problem {
	type statement struct {
		line int
		text string
	}
	return func(s *subject) (problems []Problem) {
		said := map[statement]bool{}
		for r := range s.enabledRules() {
			for _, p := range find(s, r) {
				if !said[statement{p.Line, p.Text}] {
					said[statement{p.Line, p.Text}] = true
					problems = append(problems, p)
				}
			}
		}
		return problems
	}
}

// eachExpression makes a check of one for a single expression, which it looks at once however
// often the file repeats it.
func eachExpression(find func(rules.Expression) []Problem) func(*subject) []Problem {
	return func(s *subject) []Problem {
		found := map[rules.Expression][]Problem{}
		return eachEnabledRule(func(_ *subject, r *rules.Rule) (problems []Problem) {
			for _, e := range r.Expressions() {
				if _, seen := found[e]; !seen {
					found[e] = find(e)
				}
				for _, p := range found[e] {
					p.Line = lineOf(r, e.Key)
					problems = append(problems, p)
				}
			}
			return problems
		})(s)
	}
}

func lineOf(r *rules.Rule, key string) int {
	_, line := r.Origin(key)
	return cmp.Or(line, r.Line)
}

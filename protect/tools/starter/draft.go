package starter

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

const (
	mostFamilies = 24   // in the whole file; smaller ones are left to the last rule of their vhost
	mostNames    = 20   // that are spelt out for a role which a pass also knows by itself
	longestMatch = 8000 // bytes, which is half of what a rules file allows
	everyName    = ".*"
)

var specialRoles = []role{temporary, deadLetter, delay, stream}

// rule is a [[rule]] that is to be written, with the queues that it takes today.
type rule struct {
	pattern string
	role    role
	queues  []*queue
	stray   bool // it takes its queues from a pattern below it
}

// draft is the rules of one vhost.
type draft struct {
	*Vhost
	special  []*rule
	families []family
	rest     []*queue // that no special rule takes
}

// draftsOf returns the drafts of the vhosts, which share the room for families.
func draftsOf(vhosts []*Vhost) (drafts []*draft) {
	type owned struct {
		family
		by *draft
	}
	var families []owned
	for _, v := range vhosts {
		d := &draft{Vhost: v}
		d.special, d.rest = specialRules(queuesOf(v))
		drafts = append(drafts, d)
		for _, f := range familiesOf(d.rest) {
			families = append(families, owned{f, d})
		}
	}
	slices.SortStableFunc(families, func(a, b owned) int { return b.weight() - a.weight() })
	for _, f := range families[:min(len(families), mostFamilies)] {
		f.by.families = append(f.by.families, f.family)
	}
	return drafts
}

// weight counts a queue that is consumed as several: it is there that a restart is wanted.
func (f family) weight() (weight int) {
	for _, q := range f.queues {
		weight += 1 + 3*min(1, len(q.peers))
	}
	return weight
}

// specialRules returns the rules for all roles but work, in order. Each queue is tried against the
// patterns, and one that the wrong pattern would take is named above them.
func specialRules(queues []*queue) (special []*rule, rest []*queue) {
	patterns := patternsByRole(queues)
	matchers := map[role][]*regexp.Regexp{}
	for of, list := range patterns {
		for _, pattern := range list {
			matchers[of] = append(matchers[of], whole(pattern))
		}
	}
	taken, strays, missed := map[role][]*queue{}, map[role][]*queue{}, map[role][]*queue{}
	for _, q := range queues {
		i := slices.IndexFunc(specialRoles, func(of role) bool {
			return slices.ContainsFunc(matchers[of], func(m *regexp.Regexp) bool { return m.MatchString(q.name) })
		})
		switch {
		case i < 0:
			missed[q.role] = append(missed[q.role], q)
		case specialRoles[i] == q.role:
			taken[q.role] = append(taken[q.role], q)
		default:
			strays[q.role] = append(strays[q.role], q)
		}
	}
	for _, of := range append([]role{work}, specialRoles...) {
		for _, r := range withNames(&rule{role: of}, strays[of]) {
			r.stray = true
			special = append(special, r)
		}
	}
	rest = missed[work]
	for _, of := range specialRoles {
		named := missed[of]
		if of != deadLetter && len(named) > mostNames {
			rest = append(rest, named...)
			named = nil
		}
		first := &rule{role: of, queues: taken[of]}
		if len(first.queues) > 0 {
			first.pattern = strings.Join(patterns[of], "|")
		}
		special = append(special, withNames(first, named)...)
	}
	return special, rest
}

// withNames adds queues to a rule by their names, and goes on in further rules if they are too many for one.
func withNames(first *rule, queues []*queue) []*rule {
	list := []*rule{first}
	for _, q := range queues {
		name := literal(q.name)
		if len(list[len(list)-1].pattern)+len(name) > longestMatch {
			list = append(list, &rule{role: first.role})
		}
		last := list[len(list)-1]
		last.pattern = strings.TrimPrefix(last.pattern+"|"+name, "|")
		last.queues = append(last.queues, q)
	}
	return slices.DeleteFunc(list, func(r *rule) bool { return len(r.queues) == 0 })
}

// rules returns all of the vhost's rules. The last takes every other queue, also those of tomorrow.
func (d *draft) rules() []*rule {
	// A longer stem must come before one with which it begins.
	slices.SortFunc(d.families, func(a, b family) int { return cmp.Compare(a.stem()+"\xff", b.stem()+"\xff") })
	var ordinary []*rule
	var matchers []*regexp.Regexp
	for _, f := range d.families {
		ordinary = append(ordinary, &rule{pattern: f.pattern()})
		matchers = append(matchers, whole(f.pattern()))
	}
	others := &rule{pattern: everyName}
	for _, q := range d.rest {
		taker := others
		if i := slices.IndexFunc(matchers, func(m *regexp.Regexp) bool { return m.MatchString(q.name) }); i >= 0 {
			taker = ordinary[i]
		}
		taker.queues = append(taker.queues, q)
	}
	ordinary = slices.DeleteFunc(ordinary, func(r *rule) bool { return len(r.queues) == 0 })
	return slices.Concat(d.special, ordinary, []*rule{others})
}

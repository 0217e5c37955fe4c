package starter

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

const (
	largeFamily  = 20 // is divided even if one set of servers consumes it all
	mostBranches = 8  // more are tenants or stations rather than kinds of work
	mostSingles  = 6  // consumed queues that have no relative, and still get a rule
)

// family is the queues whose names begin alike.
type family struct {
	depth  int // the number of tokens that they share
	queues []*queue
}

// familiesOf groups work queues by the first word of their names, or by more where that tells apart
// what different programs consume.
func familiesOf(queues []*queue) (families []family) {
	first, _ := family{queues: queues}.branches()
	singles := 0
	for _, f := range first {
		if len(f.queues) > 1 {
			families = append(families, f.divided(2*len(f.queues) > len(queues))...)
		} else if len(f.queues[0].peers) > 0 && singles < mostSingles {
			families = append(families, f)
			singles++
		}
	}
	return families
}

// branches groups the queues by their next word or number, and also returns those that have none.
func (f family) branches() (branches []family, ended []*queue) {
	byStem := map[string]family{}
	for _, q := range f.queues {
		marks := slices.IndexFunc(q.tokens[f.depth:], func(t token) bool { return t.kind != mark })
		if marks < 0 {
			ended = append(ended, q)
			continue
		}
		depth := f.depth + marks + 1
		stem := patternOf(q.tokens[f.depth:depth])
		byStem[stem] = family{depth, append(byStem[stem].queues, q)}
	}
	for _, stem := range slices.Sorted(maps.Keys(byStem)) {
		branches = append(branches, byStem[stem])
	}
	return branches, ended
}

// divided returns the family's branches, and then the family for what is left; or just the family.
// One that has most of a vhost's queues shares no more than a prefix such as "prod".
func (f family) divided(isMost bool) (parts []family) {
	branches, rest := f.branches()
	for len(branches) == 1 && len(rest) == 0 {
		branches, rest = branches[0].branches()
	}
	var kept []family
	for _, b := range branches {
		if len(b.queues) > 1 {
			kept = append(kept, b)
		} else {
			rest = append(rest, b.queues...)
		}
	}
	hasOwnServers := differInServers(kept)
	fits := len(kept) <= mostBranches || (isMost || hasOwnServers) && len(kept) <= mostFamilies
	matters := isMost || hasOwnServers || len(f.queues) >= largeFamily
	if len(kept) < 2 || 4*len(rest) > len(f.queues) || !fits || !matters {
		return []family{f}
	}
	for _, b := range kept {
		if differInServers(b.parts()) {
			parts = append(parts, b.divided(false)...)
		} else {
			parts = append(parts, b)
		}
	}
	if len(rest) > 0 {
		parts = append(parts, family{f.depth, rest})
	}
	return parts
}

func (f family) parts() []family {
	branches, _ := f.branches()
	return branches
}

func differInServers(families []family) bool {
	sets := map[string]bool{}
	for _, f := range families {
		if peers := peersOf(f.queues); len(peers) > 0 {
			sets[strings.Join(peers, " ")] = true
		}
	}
	return len(sets) > 1
}

func peersOf(queues []*queue) (peers []string) {
	for _, q := range queues {
		peers = append(peers, q.peers...)
	}
	slices.SortFunc(peers, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) }) // .9 before .10
	return slices.DeleteFunc(slices.Compact(peers), func(peer string) bool { return peer == "" })
}

func (f family) stem() string { return patternOf(f.queues[0].tokens[:f.depth]) }

// pattern is the stem with all that follows it in any of the names, so that 'order\..*' does not take "orders".
func (f family) pattern() string {
	ends, next := false, map[string]bool{}
	for _, q := range f.queues {
		switch rest := q.tokens[f.depth:]; {
		case len(rest) == 0:
			ends = true
		case rest[0].kind == mark:
			next[rest[0].pattern()] = true
		case rest[0].kind == number:
			next[`\d`] = true
		default:
			return f.stem() + ".*"
		}
	}
	if len(next) == 0 {
		return f.stem()
	}
	tail := strings.Join(slices.Sorted(maps.Keys(next)), "|")
	if len(next) > 1 {
		tail = "(" + tail + ")"
	}
	if ends {
		return f.stem() + "(" + tail + ".*)?"
	}
	return f.stem() + tail + ".*"
}

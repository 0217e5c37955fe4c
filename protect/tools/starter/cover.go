package starter

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
)

const (
	mostPatterns = 16 // for one role in one vhost
	fewestAlike  = 3  // queues that make a pattern of a word that says nothing of their role
	strayShare   = 5  // a pattern may take one queue of another role for this many of its own,
	rareStrays   = 50 // or for this many, if its word says nothing
)

var clientMatchers = func() (matchers []*regexp.Regexp) {
	for _, pattern := range clientPatterns {
		matchers = append(matchers, whole(pattern))
	}
	return matchers
}()

func whole(pattern string) *regexp.Regexp { return regexp.MustCompile(`^(?s:` + pattern + `)$`) }

// candidate is a pattern that takes a queue, and may take others like it tomorrow.
type candidate struct {
	pattern string
	basis   basis
}

// basis is what a candidate is made from, the most telling first.
type basis int

const (
	tellingWord basis = iota // such as "dlq"
	shape                    // the whole name, with any numbers and identifiers
	plainWord                // such as "orders", which tomorrow's work queue may have too
)

// isCredible reports whether a pattern that takes so many queues of a role, and so many others, stands for the role.
func (c candidate) isCredible(own, others int) bool {
	if c.basis == plainWord {
		return own >= fewestAlike && rareStrays*others <= own
	}
	return own > 0 && strayShare*others <= own
}

func candidatesFor(q *queue) (candidates []candidate) {
	if q.role == temporary {
		for i, matcher := range clientMatchers {
			if matcher.MatchString(q.name) {
				return []candidate{{clientPatterns[i], tellingWord}}
			}
		}
	}
	var words []int
	for i, t := range q.tokens {
		if t.kind == word {
			words = append(words, i)
		}
	}
	for n, i := range words {
		t := q.tokens[i]
		isLast := i == len(q.tokens)-1
		switch {
		case t.isOneOf(deadWords) || t.isOneOf(delayWords) || t.isOneOf(streamWords) || isLast && t.isOneOf(lastDeadWords):
			candidates = append(candidates, candidate{around(q.tokens, i), tellingWord})
		case isLast || i == 0:
			candidates = append(candidates, candidate{around(q.tokens, i), plainWord})
		case n == 1:
			candidates = append(candidates, candidate{patternOf(q.tokens[:i+2]) + ".*", plainWord})
		}
	}
	if slices.ContainsFunc(q.tokens, func(t token) bool { return t.kind != word && t.kind != mark }) {
		candidates = append(candidates, candidate{patternOf(q.tokens), shape})
	}
	return candidates
}

var streamWords = []string{"stream", "streams"}

// around matches the names that have a word in the same kind of place, with the same marks beside it.
func around(tokens []token, i int) string {
	pattern := tokens[i].pattern()
	beside := func(t token) string {
		if t.kind == mark {
			return t.pattern()
		}
		return ""
	}
	if i > 0 {
		pattern = ".*" + beside(tokens[i-1]) + pattern
	}
	if i < len(tokens)-1 {
		pattern += beside(tokens[i+1]) + ".*"
	}
	return pattern
}

// patternsByRole chooses a few patterns that take most queues of each role but work, and few others.
func patternsByRole(queues []*queue) map[role][]string {
	patterns := map[role][]string{}
	if !slices.ContainsFunc(queues, func(q *queue) bool { return q.role != work }) {
		return patterns
	}
	takes := map[candidate][]*queue{}
	for _, q := range queues {
		for _, c := range candidatesFor(q) {
			takes[c] = append(takes[c], q)
		}
	}
	for _, of := range specialRoles {
		patterns[of] = cover(of, takes)
	}
	return patterns
}

// cover takes the telling words first, then the candidates with the most queues, and among equals the narrowest.
func cover(of role, takes map[candidate][]*queue) (patterns []string) {
	own := map[candidate][]*queue{}
	for c, queues := range takes {
		mine := slices.DeleteFunc(slices.Clone(queues), func(q *queue) bool { return q.role != of })
		if c.isCredible(len(mine), len(queues)-len(mine)) {
			own[c] = mine
		}
	}
	ranked := slices.SortedFunc(maps.Keys(own), func(a, b candidate) int {
		return cmp.Or(
			cmp.Compare(min(a.basis, shape), min(b.basis, shape)), len(own[b])-len(own[a]),
			cmp.Compare(a.basis, b.basis), len(b.pattern)-len(a.pattern), cmp.Compare(a.pattern, b.pattern),
		)
	})
	covered := map[*queue]bool{}
	for _, c := range ranked {
		before := len(covered)
		for _, q := range own[c] {
			covered[q] = true
		}
		if len(covered) > before {
			patterns = append(patterns, c.pattern)
		}
		if len(patterns) == mostPatterns {
			break
		}
	}
	return patterns
}

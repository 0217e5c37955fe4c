package lint

import (
	"strings"

	"protect/protect/rules"
	"protect/protect/rules/tomlfile"
)

// LooksLikePattern reports whether a queue's name was probably meant as a glob or a regular expression.
func LooksLikePattern(name string) bool {
	return strings.ContainsAny(name, `*[\|^`) || strings.Contains(name, ".+") || strings.Contains(name, "??") ||
		strings.Contains(name, "${") || strings.HasSuffix(name, "?") || strings.HasSuffix(name, "$")
}

// isExact reports whether r is the exact rule that applies to its queue.
func (s *subject) isExact(r *rules.Rule) bool { return r.Match == "" && s.RuleFor(r.ID(r.Queue)) == r }

func repeatedQueues(s *subject) (problems []Problem) {
	for _, r := range s.Rules {
		if r.Match == "" && !s.isExact(r) {
			problems = append(problems, errorAt(r.Line, "only the first applies; merge them",
				"the queue %s already has a rule, on line %d", r.Queue, s.RuleFor(r.ID(r.Queue)).Line))
		}
	}
	return problems
}

func oddQueueNames(s *subject) (problems []Problem) {
	for _, r := range s.Rules {
		punctuation := tomlfile.PunctuationHint(r.Queue)
		switch {
		case LooksLikePattern(r.Queue):
			problems = append(problems, warningAt(r.Line, "queue is an exact name; use match, where .* stands for any text",
				"the queue %s looks like a pattern", r.Queue))
		case punctuation != "":
			problems = append(problems, warningAt(r.Line, punctuation, "the queue %q has a character that may not be meant", r.Queue))
		}
	}
	return problems
}

func takesFromMatch(s *subject, r *rules.Rule) []Problem {
	if r.Sets("servers") || !s.isExact(r) {
		return nil
	}
	match := s.MatchFor(r.ID(r.Queue))
	if match == nil || !match.Enabled || len(match.Servers) == 0 {
		return nil
	}
	const hint = "an exact rule inherits nothing from a match; give it servers and a script, or servers = [] if it is only to alert"
	return []Problem{warningAt(r.Line, hint,
		"the rule takes %s from the match on line %d, which restarts it, and restarts nothing", r.Queue, match.Line)}
}

func shadowedMatches(s *subject) (problems []Problem) {
	covering := s.Covering()
	for _, r := range s.Rules {
		if r.Match == "" {
			continue
		}
		if first := covering(r); first != nil && first != r {
			problems = append(problems, errorAt(r.Line, "put the narrower pattern first",
				"the rule never applies: the match on line %d takes all of its queues", first.Line))
		}
	}
	return problems
}

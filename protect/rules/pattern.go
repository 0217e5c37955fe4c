package rules

import (
	"cmp"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"

	"protect/protect/rules/tomlfile"
)

// pattern is a rule's match. It is compiled on first use, since a lookup tries few patterns.
type pattern struct {
	whole    string
	prefix   string // of every name that it matches
	groups   []string
	compiled func() *regexp.Regexp
	program  func() *syntax.Prog
}

func (p *pattern) String() string { return p.whole }

func (r *Rule) compile(v tomlfile.Value) {
	r.Match = v.Text()
	if len(r.Match) > maxExpression {
		v.Problem("", "match is longer than the limit of %d bytes", maxExpression)
		return
	}
	whole := `^(?s:` + r.Match + `)$`
	tree, err := syntax.Parse(r.Match, syntax.Perl|syntax.DotNL)
	if err == nil && (len(whole) > 200 || strings.Contains(whole, `\Q`)) {
		_, err = syntax.Parse(whole, syntax.Perl) // it may pass a limit, or an open \Q swallow its end
	}
	if err != nil {
		hint := "it is a regular expression, not a glob: .* stands for any text"
		if strings.Contains(r.Match, "(?!") || strings.Contains(r.Match, "(?<!") {
			hint = "there is no look-around; to leave queues out, put a rule with enabled = false above this one"
		}
		v.Problem(hint, "match: %s", strings.TrimPrefix(err.Error(), "error parsing regexp: "))
		return
	}
	const matcherSize = 2048
	if !v.Spend(matcherSize + compiledSize(tree)) {
		return
	}
	r.pattern = &pattern{whole: whole, prefix: literalStart(tree), groups: tree.CapNames()}
	r.pattern.compiled = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(whole) })
	r.pattern.program = sync.OnceValue(func() *syntax.Prog {
		tree, _ := syntax.Parse(whole, syntax.Perl) // again, since keeping thousands is slower
		program, _ := syntax.Compile(tree.Simplify())
		return program
	})
}

// compiledSize returns about how many bytes a pattern takes once x{100} is written out.
func compiledSize(tree *syntax.Regexp) int {
	const instruction, inClass = 64, 4
	size := instruction + instruction*len(tree.Rune)
	if tree.Op == syntax.OpCharClass {
		size = instruction + inClass*len(tree.Rune)
	}
	for _, part := range tree.Sub {
		size += compiledSize(part)
	}
	return size * max(1, tree.Min, tree.Max)
}

func literalStart(tree *syntax.Regexp) string {
	switch {
	case tree.Op == syntax.OpConcat && tree.Sub[0].Op == syntax.OpBeginText:
		return literalStart(tree.Sub[1])
	case tree.Op == syntax.OpConcat, tree.Op == syntax.OpCapture:
		return literalStart(tree.Sub[0])
	case tree.Op == syntax.OpLiteral && tree.Flags&syntax.FoldCase == 0:
		start, _, _ := strings.Cut(string(tree.Rune), "\uFFFD") // which also matches bytes that are not UTF-8
		return start
	}
	return ""
}

// groupsOf returns the named groups. A name may stand in several alternatives.
func (p *pattern) groupsOf(name string) map[string]string {
	groups := map[string]string{}
	for i, text := range p.compiled().FindStringSubmatch(name) {
		groups[p.groups[i]] = cmp.Or(groups[p.groups[i]], text)
	}
	return groups
}

// Matches reports whether a match rule's pattern covers the whole name.
func (r *Rule) Matches(name string) bool {
	return strings.HasPrefix(name, r.pattern.prefix) && r.pattern.compiled().MatchString(name)
}

// Prefix returns the text with which every name that a match rule covers begins.
func (r *Rule) Prefix() string { return r.pattern.prefix }

// patternIndex holds the match rules of one place by prefix. Nil is empty.
type patternIndex struct {
	byPrefix map[string][]*Rule
	lengths  []int
}

func (x *patternIndex) with(r *Rule) *patternIndex {
	if x == nil {
		x = &patternIndex{byPrefix: map[string][]*Rule{}}
	}
	x.byPrefix[r.Prefix()] = append(x.byPrefix[r.Prefix()], r)
	if !slices.Contains(x.lengths, len(r.Prefix())) {
		x.lengths = append(x.lengths, len(r.Prefix()))
	}
	return x
}

// first returns the earliest rule that has a prefix of text and fits.
func (x *patternIndex) first(text string, fits func(*Rule) bool) (found *Rule) {
	if x == nil {
		return nil
	}
	for _, length := range x.lengths {
		if length > len(text) {
			continue
		}
		for _, r := range x.byPrefix[text[:length]] {
			if found != nil && r.order > found.order {
				break
			}
			if fits(r) {
				found = r
			}
		}
	}
	return found
}

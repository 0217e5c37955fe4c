package rules

import (
	"fmt"
	"regexp/syntax"
	"slices"
	"unicode"
)

// Comparing two patterns can take exponential time, and thousands can be compared with each other.
const (
	stepsPerPair = 20_000
	stepsPerFile = 300_000
)

// Covering returns a function that gives the file's first match rule that takes every queue of
// another match rule, of this file or not. It gives nil if there is none or that cannot be told.
func (f *File) Covering() func(*Rule) *Rule {
	same, left := map[ID]*Rule{}, stepsPerFile
	for _, r := range slices.Backward(f.Rules) {
		if r.Match != "" {
			same[r.ID(r.Match)] = r
		}
	}
	return func(narrow *Rule) *Rule {
		twin := same[narrow.ID(narrow.Match)]
		if left <= 0 {
			return twin
		}
		return f.patterns[narrow.Place].first(narrow.Prefix(), func(wide *Rule) bool {
			if wide == twin || left <= 0 {
				return wide == twin
			}
			covered, steps := covers(wide.pattern.program(), narrow.pattern.program())
			left -= steps
			return covered
		})
	}
}

// covers runs both automata side by side over every text, looking for one that only narrow takes.
func covers(wide, narrow *syntax.Prog) (covered bool, steps int) {
	type pair struct {
		wide, narrow []uint32
		context      syntax.EmptyOp
	}
	for _, inst := range slices.Concat(wide.Inst, narrow.Inst) {
		if inst.Op == syntax.InstEmptyWidth && syntax.EmptyOp(inst.Arg)&^(syntax.EmptyBeginText|syntax.EmptyEndText) != 0 {
			return false, 1 // such as \b, which depends on the characters around it
		}
	}
	todo := []pair{{[]uint32{uint32(wide.Start)}, []uint32{uint32(narrow.Start)}, syntax.EmptyBeginText}}
	for seen := map[string]bool{}; len(todo) > 0; todo = todo[1:] {
		at := todo[0]
		if ends(narrow, at.narrow, at.context) && !ends(wide, at.wide, at.context) {
			return false, steps + 1
		}
		w, n := reach(wide, at.wide, at.context), reach(narrow, at.narrow, at.context)
		for _, char := range edges(slices.Concat(w, n)) {
			if steps += 1 + (len(w)+len(n))/8; steps > stepsPerPair {
				return false, steps
			}
			next := pair{wide: after(w, char), narrow: after(n, char)}
			if len(next.narrow) == 0 {
				continue
			}
			if len(next.wide) == 0 {
				return false, steps
			}
			if key := fmt.Sprint(next.wide, next.narrow); !seen[key] {
				seen[key], todo = true, append(todo, next)
			}
		}
	}
	return true, steps
}

// reach returns the instructions that are reached without reading a character.
func reach(program *syntax.Prog, from []uint32, context syntax.EmptyOp) (reached []syntax.Inst) {
	seen := map[uint32]bool{}
	for todo := slices.Clone(from); len(todo) > 0; todo = todo[1:] {
		if seen[todo[0]] {
			continue
		}
		seen[todo[0]] = true
		switch inst := program.Inst[todo[0]]; inst.Op {
		case syntax.InstAlt, syntax.InstAltMatch:
			todo = append(todo, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			todo = append(todo, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^context == 0 {
				todo = append(todo, inst.Out)
			}
		default:
			reached = append(reached, inst)
		}
	}
	return reached
}

func ends(program *syntax.Prog, at []uint32, context syntax.EmptyOp) bool {
	return slices.ContainsFunc(reach(program, at, context|syntax.EmptyEndText), func(inst syntax.Inst) bool { return inst.Op == syntax.InstMatch })
}

func after(insts []syntax.Inst, char rune) (next []uint32) {
	for _, inst := range insts {
		if inst.MatchRune(char) {
			next = append(next, inst.Out)
		}
	}
	slices.Sort(next)
	return slices.Compact(next)
}

// edges returns a character from each range that the instructions treat alike.
func edges(insts []syntax.Inst) (chars []rune) {
	for _, inst := range insts {
		for _, char := range inst.Rune {
			chars = append(chars, char, char+1)
			for other := unicode.SimpleFold(char); len(inst.Rune) == 1 && other != char; other = unicode.SimpleFold(other) {
				chars = append(chars, other, other+1)
			}
		}
	}
	slices.Sort(chars)
	return slices.Compact(chars)
}

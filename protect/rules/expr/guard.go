package expr

import (
	"errors"
	"math/big"
	"slices"
	"strings"
	"sync"

	"github.com/itchyny/gojq"

	"protect/protect/text"
)

// gojq has no limit on memory. So before an expression is compiled, guard adds calls that charge
// what it makes to the budget of its evaluation. They give their input on unchanged.
const (
	made      = "_made"      // after a value was made
	unfolding = "_unfolding" // before a value is written out in full, in one instruction
)

var (
	// unfolds are the built-in functions that write out or go through all that their input holds.
	unfolds = []string{"add", "flatten", "format", "join", "sort", "tojson", "tostring", "unique"}
	// repeats are those that join as many copies of their argument as they find matches.
	repeats = []string{"sub", "gsub"}
	// inPrelude are the operators that need more than a charge at their end.
	inPrelude = map[gojq.Operator]string{gojq.OpMul: "_times", gojq.OpUpdateMul: "_scale", gojq.OpUpdateAdd: "_append"}
)

// prelude holds what guard may call, and gives jq the caller's clock. Each expression gets only
// the definitions that it needs.
var prelude = sync.OnceValue(func() []*gojq.FuncDef {
	query, err := gojq.Parse(`def now: $_now;
		def _join($glue): join($glue);
		def join($glue): _glue($_budget; $glue) | _join($glue);
		def _times(f; g): g as $b | f as $a | _fits($a; $b) | $a * $b | _made($_budget);
		def _scale(f; g): g as $b | f |= _times(.; $b);
		def _append(f; g): g as $b | f |= (. + $b | _made($_budget)); .`)
	if err != nil {
		panic(err)
	}
	return query.FuncDefs
})

// compileGuarded changes query. The code takes the time and a *budget as its variables.
func compileGuarded(query *gojq.Query) (*gojq.Code, error) {
	guard(query)
	called := callsIn(query)
	called["_times"] = called["_times"] || called["_scale"]
	called["_join"] = called["join"]
	needed := slices.DeleteFunc(slices.Clone(prelude()), func(def *gojq.FuncDef) bool { return !called[def.Name] })
	query.FuncDefs = slices.Concat(needed, query.FuncDefs)
	return gojq.Compile(query,
		gojq.WithVariables([]string{"$_now", "$_budget"}),
		gojq.WithFunction("_fits", 2, 2, productFits),
		charging(made, 1, func(input any, _ []any) int { return ownSize(input) }),
		charging(unfolding, 1, func(input any, _ []any) int { return fullSize(input, itemSize, maxMemory) }),
		charging("_glue", 2, func(input any, args []any) int { return ownSize(input) / itemSize * ownSize(args[1]) }),
	)
}

// charging defines a function whose first argument is the budget.
func charging(name string, arguments int, size func(input any, args []any) int) gojq.CompilerOption {
	return gojq.WithFunction(name, arguments, arguments, func(input any, args []any) any {
		if b, ok := args[0].(*budget); ok {
			b.spend(size(input, args))
		}
		return input
	})
}

// productFits looks ahead, since `"x" * 1e9` is a single instruction.
func productFits(_ any, factors []any) any {
	for i, factor := range factors {
		switch factor := factor.(type) {
		case string:
			if gojq.TypeOf(factors[1-i]) == "number" && gojq.Compare(factors[1-i], text.MiB/max(1, len(factor))) > 0 {
				return errors.New("a repeated string is larger than the limit of 1 MiB")
			}
		case *big.Int:
			if factor.BitLen() > 4096 {
				return errors.New("a number is too large to multiply")
			}
		}
	}
	return nil
}

func guard(query *gojq.Query) {
	// All are found first, so that nothing that is added is guarded in its turn.
	operators, texts, terms := nodes[gojq.Query](query), nodes[gojq.String](query), nodes[gojq.Term](query)
	for _, q := range operators {
		guardOperator(q)
	}
	for _, s := range texts {
		guardInterpolations(s)
	}
	for _, t := range terms {
		guardTerm(t)
	}
}

func guardOperator(q *gojq.Query) {
	switch {
	case inPrelude[q.Op] != "":
		*q = gojq.Query{FuncDefs: q.FuncDefs, Term: call(inPrelude[q.Op], q.Left, q.Right).Term}
	case q.Op == gojq.OpAdd, q.Op == gojq.OpSub, q.Op == gojq.OpDiv, q.Op >= gojq.OpAssign:
		operation := *q
		*q = *pipe(&operation, charge(made))
	}
}

func guardTerm(t *gojq.Term) {
	isCall := t.Type == gojq.TermTypeFunc && !strings.HasPrefix(t.Func.Name, "$")
	isInterpolated := t.Str != nil && len(t.Str.Queries) > 0
	if !isCall && !isInterpolated && t.Type != gojq.TermTypeFormat {
		return
	}
	head := *t
	head.SuffixList = nil
	guarded := pipe(&gojq.Query{Term: &head}, charge(made))
	if isCall && slices.Contains(unfolds, t.Func.Name) || t.Type == gojq.TermTypeFormat && t.Str == nil {
		guarded = pipe(charge(unfolding), guarded)
	}
	if isCall && slices.Contains(repeats, t.Func.Name) {
		for i, argument := range t.Func.Args {
			t.Func.Args[i] = pipe(argument, charge(made))
		}
	}
	*t = gojq.Term{Type: gojq.TermTypeQuery, Query: guarded, SuffixList: t.SuffixList}
}

func guardInterpolations(s *gojq.String) {
	for _, part := range s.Queries {
		if part.Term.Type == gojq.TermTypeQuery {
			part.Term.Query = pipe(part.Term.Query, charge(unfolding))
		}
	}
}

func call(name string, args ...*gojq.Query) *gojq.Query {
	return &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeFunc, Func: &gojq.Func{Name: name, Args: args}}}
}

func charge(name string) *gojq.Query { return call(name, call("$_budget")) }

func pipe(left, right *gojq.Query) *gojq.Query {
	return &gojq.Query{Left: left, Op: gojq.OpPipe, Right: right}
}

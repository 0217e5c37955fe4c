package expr

import (
	"cmp"
	"math"
	"strconv"

	"github.com/itchyny/gojq"
)

// shortcut evaluates an expression that only compares and adds up fields, as most do, without
// starting gojq for each of many queues. Where it is not sure of jq's answer, as for every error,
// it gives up, and gojq is asked.
type shortcut func(input any) (output any, sure bool)

// shortcutOf returns nil for an expression that needs gojq.
func shortcutOf(q *gojq.Query) shortcut {
	if len(q.Imports)+len(q.FuncDefs)+len(q.Patterns) > 0 {
		return nil
	}
	if q.Term != nil {
		return termShortcut(q.Term)
	}
	left, right := shortcutOf(q.Left), shortcutOf(q.Right)
	if left == nil || right == nil {
		return nil
	}
	if q.Op == gojq.OpPipe {
		return then(left, right)
	}
	operate := operators[q.Op]
	if operate == nil {
		return nil
	}
	return func(input any) (any, bool) {
		a, sureOfA := left(input)
		b, sureOfB := right(input)
		if !sureOfA || !sureOfB {
			return nil, false
		}
		return operate(a, b)
	}
}

func then(first, second shortcut) shortcut {
	return func(input any) (any, bool) {
		between, sure := first(input)
		if !sure {
			return nil, false
		}
		return second(between)
	}
}

func termShortcut(t *gojq.Term) shortcut {
	result := headShortcut(t)
	for _, suffix := range t.SuffixList {
		if result == nil || suffix.Index == nil || constantKey(suffix.Index) == "" {
			return nil
		}
		result = then(result, lookUp(constantKey(suffix.Index)))
	}
	return result
}

func headShortcut(t *gojq.Term) shortcut {
	switch {
	case t.Type == gojq.TermTypeQuery:
		return shortcutOf(t.Query)
	case t.Type == gojq.TermTypeIndex && constantKey(t.Index) != "":
		return lookUp(constantKey(t.Index))
	case t.Type == gojq.TermTypeString && t.Str.Queries == nil && t.Str.Format == "":
		return constant(t.Str.Str)
	case t.Type == gojq.TermTypeNull:
		return constant(nil)
	case t.Type == gojq.TermTypeTrue, t.Type == gojq.TermTypeFalse:
		return constant(t.Type == gojq.TermTypeTrue)
	case t.Type == gojq.TermTypeNumber:
		if n, err := strconv.ParseFloat(t.Number, 64); err == nil && isExact(n) {
			return constant(n)
		}
	}
	return nil
}

func constant(value any) shortcut { return func(any) (any, bool) { return value, true } }

func lookUp(key string) shortcut {
	return func(input any) (any, bool) {
		object, isObject := input.(map[string]any)
		return object[key], isObject || input == nil
	}
}

// isExact reports whether gojq, which keeps whole numbers apart, would have the same number.
func isExact(n float64) bool { return math.Abs(n) < 1<<53 }

type operator func(a, b any) (result any, sure bool)

var operators = map[gojq.Operator]operator{
	gojq.OpEq:  comparison(func(order int) bool { return order == 0 }),
	gojq.OpNe:  comparison(func(order int) bool { return order != 0 }),
	gojq.OpLt:  comparison(func(order int) bool { return order < 0 }),
	gojq.OpLe:  comparison(func(order int) bool { return order <= 0 }),
	gojq.OpGt:  comparison(func(order int) bool { return order > 0 }),
	gojq.OpGe:  comparison(func(order int) bool { return order >= 0 }),
	gojq.OpAnd: func(a, b any) (any, bool) { return isTrue(a) && isTrue(b), true },
	gojq.OpOr:  func(a, b any) (any, bool) { return isTrue(a) || isTrue(b), true },
	gojq.OpAlt: func(a, b any) (any, bool) {
		if isTrue(a) {
			return a, true
		}
		return b, true
	},
	gojq.OpAdd: func(a, b any) (any, bool) {
		if a == nil || b == nil {
			return cmp.Or(a, b), true
		}
		return sum(a, b)
	},
	gojq.OpSub: arithmetic(func(a, b float64) float64 { return a - b }),
	gojq.OpMul: arithmetic(func(a, b float64) float64 { return a * b }),
	gojq.OpDiv: arithmetic(func(a, b float64) float64 { return a / b }),
}

var sum = arithmetic(func(a, b float64) float64 { return a + b })

func isTrue(value any) bool { return value != nil && value != false }

func comparison(holds func(order int) bool) operator {
	return func(a, b any) (any, bool) { return holds(gojq.Compare(a, b)), true }
}

func arithmetic(calculate func(a, b float64) float64) operator {
	return func(a, b any) (any, bool) {
		x, isNumberA := a.(float64)
		y, isNumberB := b.(float64)
		result := calculate(x, y)
		return result, isNumberA && isNumberB && isExact(result)
	}
}

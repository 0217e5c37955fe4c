// Package expr compiles and runs jq, and lists the fields that an expression reads.
package expr

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"sync/atomic"
	"time"

	"github.com/itchyny/gojq"

	"protect/protect/text"
)

// ErrNull says that an expression gave null where a number was wanted.
var ErrNull = errors.New("gave null, not a number")

// Expr is a compiled jq expression. It cannot read the environment or files.
type Expr struct {
	Source    string
	Canonical string // the same for expressions that differ only in spacing or comments
	Size      int    // in memory, about
	Reads

	shortcut shortcut // may be nil
	code     *gojq.Code
	runaways atomic.Int32
}

// Compile parses source. Compile once; an Expr is safe to share.
func Compile(source string) (*Expr, error) {
	query, err := gojq.Parse(source)
	if err != nil {
		return nil, err
	}
	if query.Term == nil && query.Left == nil {
		return nil, errors.New("the expression is empty")
	}
	e := &Expr{Source: source, Canonical: query.String(), Size: compiledSize(query), Reads: readsOf(query)}
	e.shortcut = shortcutOf(query)
	e.code, err = compileGuarded(query)
	if err != nil {
		return nil, err
	}
	return e, nil
}

// MustCompile is Compile for the expressions that protect itself holds.
func MustCompile(source string) *Expr {
	e, err := Compile(source)
	if err != nil {
		panic(err)
	}
	return e
}

// All returns every output for a JSON value, and the outputs before an error with it.
// jq's `now` is the time given.
func (e *Expr) All(input any, now time.Time) ([]any, error) {
	var outputs []any
	limits := newBudget(e.runaways.Load())
	iter := e.code.RunWithContext(limits, input, float64(now.UnixMilli())/1000, limits)
	for {
		output, ok := iter.Next()
		if !ok {
			return outputs, nil
		}
		if err, failed := output.(error); failed {
			if limits.Err() != nil {
				e.runaways.Add(1)
			}
			return outputs, fmt.Errorf("failed: %s", message(err))
		}
		outputs = append(outputs, output)
	}
}

// message avoids printing a value that was thrown, which may be of any size.
func message(err error) string {
	var thrown gojq.ValueError
	if errors.As(err, &thrown) {
		if _, written := thrown.Value().(string); !written {
			return "error: " + gojq.Preview(thrown.Value())
		}
	}
	return text.Shorten(err.Error(), 200)
}

// One returns the only output.
func (e *Expr) One(input any, now time.Time) (any, error) {
	outputs, err := e.All(input, now)
	if err != nil {
		return nil, err
	}
	if len(outputs) != 1 {
		return nil, fmt.Errorf("gave %d values, not one", len(outputs))
	}
	return outputs[0], nil
}

// scalar is One for a truth value or a number, where the digits of a literal do not matter.
func (e *Expr) scalar(input any, now time.Time) (any, error) {
	if e.shortcut != nil {
		if output, sure := e.shortcut(input); sure {
			return output, nil
		}
	}
	return e.One(input, now)
}

// Bool returns the only output, which must be true or false: in jq even 0 counts as true.
func (e *Expr) Bool(input any, now time.Time) (bool, error) {
	output, err := e.scalar(input, now)
	truth, ok := output.(bool)
	if err == nil && !ok {
		err = fmt.Errorf("gave %s, not true or false", gojq.Preview(output))
	}
	return truth, err
}

// Number returns the only output, which must be a finite number.
func (e *Expr) Number(input any, now time.Time) (float64, error) {
	output, err := e.scalar(input, now)
	if err != nil {
		return 0, err
	}
	n := math.NaN()
	switch output := output.(type) {
	case nil:
		return 0, ErrNull
	case int:
		n = float64(output)
	case float64:
		n = output
	case *big.Int:
		n, _ = output.Float64()
	case interface{ Float64() (float64, error) }: // a literal keeps its digits
		n, _ = output.Float64()
	}
	if math.IsNaN(n) || math.IsInf(n, 0) {
		return 0, fmt.Errorf("gave %s, not a number", gojq.Preview(output))
	}
	return n, nil
}

// Marshal writes an output as JSON on one line. More than the limit is an error: a value
// that refers to itself many times is small in memory and endless as text.
func Marshal(value any) ([]byte, error) {
	const punctuation = 2
	if fullSize(value, punctuation, maxResult) > maxResult {
		return nil, fmt.Errorf("gave a value larger than the limit of %d MiB", maxResult/text.MiB)
	}
	return gojq.Marshal(value)
}

// Preview writes the start of a JSON value.
func Preview(value any) string { return gojq.Preview(value) }

package expr

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"runtime/metrics"
	"sync"
	"time"

	"github.com/itchyny/gojq"

	"protect/protect/text"
)

const (
	maxSteps  = 200_000
	maxTime   = time.Second
	maxMemory = 64 * text.MiB
	maxResult = 16 * text.MiB

	// An expression that ran away this often gets few steps from then on, so that
	// thousands of queues that share it cannot use up the pass.
	patience     = 3
	stepsOnTrial = 500
)

// budget stops a runaway expression. gojq asks Done before every instruction, which is
// the only place to count steps and memory, and needs no timer for each of many queues.
type budget struct {
	context.Context
	steps, maxSteps int
	start           time.Time
	allocated       uint64
	err             error
}

var closed = func() chan struct{} { c := make(chan struct{}); close(c); return c }()

func newBudget(runaways int32) *budget {
	if runaways >= patience {
		return &budget{Context: context.Background(), maxSteps: stepsOnTrial}
	}
	return &budget{Context: context.Background(), maxSteps: maxSteps}
}

func (b *budget) Err() error { return b.err }

func (b *budget) Done() <-chan struct{} {
	const unwatched, every = 48, 8 // usual expressions end before any measuring starts
	switch b.steps++; {
	case b.steps < unwatched || b.steps%every != 0:
	case b.steps == unwatched:
		b.start, b.allocated = time.Now(), allocated()
	case b.steps > b.maxSteps || time.Since(b.start) > maxTime:
		b.err = errors.New("it ran too long and was stopped")
	case allocated()-b.allocated > maxMemory:
		b.err = fmt.Errorf("it used more than %d MiB and was stopped", maxMemory/text.MiB)
	}
	if b.err != nil {
		return closed
	}
	return nil
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// prelude gives jq the caller's clock, and a product that checks its size first: `"x" * 1e9`
// is a single instruction, which the budget cannot interrupt.
var prelude = sync.OnceValue(func() []*gojq.FuncDef {
	query, err := gojq.Parse(`def now: $_now;
		def _times(f; g): g as $b | f as $a | _fits($a; $b) | $a * $b;
		def _scale(f; g): g as $b | f |= _times(.; $b); .`)
	if err != nil {
		panic(err)
	}
	return query.FuncDefs
})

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

// guardProducts turns every `a * b` and `a *= b` in the syntax tree into a prelude call.
func guardProducts(query *gojq.Query) {
	guards := map[gojq.Operator]string{gojq.OpMul: "_times", gojq.OpUpdateMul: "_scale"}
	var visit func(node reflect.Value)
	visit = func(node reflect.Value) {
		switch node.Kind() {
		case reflect.Pointer:
			if q, ok := reflect.TypeAssert[*gojq.Query](node); ok && q != nil && guards[q.Op] != "" {
				call := &gojq.Func{Name: guards[q.Op], Args: []*gojq.Query{q.Left, q.Right}}
				q.Term, q.Left, q.Right, q.Op = &gojq.Term{Type: gojq.TermTypeFunc, Func: call}, nil, nil, 0
			}
			visit(node.Elem())
		case reflect.Struct:
			for i := range node.NumField() {
				visit(node.Field(i))
			}
		case reflect.Slice:
			for i := range node.Len() {
				visit(node.Index(i))
			}
		}
	}
	visit(reflect.ValueOf(query))
}

func fitsAsText(value any, left *int) bool {
	*left -= 2
	switch value := value.(type) {
	case string:
		*left -= len(value)
	case []any:
		for _, item := range value {
			if !fitsAsText(item, left) {
				return false
			}
		}
	case map[string]any:
		for key, item := range value {
			if *left -= len(key); !fitsAsText(item, left) {
				return false
			}
		}
	}
	return *left >= 0
}

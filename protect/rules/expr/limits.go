package expr

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"time"

	"protect/protect/text"
)

const (
	maxSteps  = 1_000_000
	maxTime   = time.Second
	maxMemory = 64 * text.MiB
	maxResult = 16 * text.MiB

	// An expression that ran away this often gets few steps from then on, so that
	// thousands of queues that share it cannot use up the pass.
	patience     = 3
	stepsOnTrial = 1000
)

// budget stops one runaway evaluation. gojq asks Done before every instruction, which is the only
// place to count steps, and needs no timer for each of many queues. Memory is counted by the calls
// that guard puts into the expression.
type budget struct {
	context.Context
	steps, maxSteps int
	start           time.Time
	memory          int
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
	const untimed, every = 128, 8 // usual expressions end before the clock is read
	b.steps++
	switch {
	case b.steps < untimed || b.steps%every != 0:
	case b.steps == untimed:
		b.start = time.Now()
	case b.steps > b.maxSteps || time.Since(b.start) > maxTime:
		b.err = errors.New("it ran too long and was stopped")
	}
	if b.err != nil {
		return closed
	}
	return nil
}

// spend ends the evaluation at its next instruction, where no `try` can catch it.
func (b *budget) spend(bytes int) {
	b.memory += min(bytes, maxMemory+1)
	if b.memory > maxMemory {
		b.err = fmt.Errorf("it used more than %d MiB and was stopped", maxMemory/text.MiB)
	}
}

// itemSize is what a value takes in a list, apart from what it holds.
const itemSize = 16

// ownSize is about what it took to make a value out of parts that were there already.
func ownSize(value any) int {
	switch value := value.(type) {
	case string:
		return len(value)
	case []any:
		return itemSize * len(value)
	case map[string]any:
		return 3 * itemSize * len(value)
	case *big.Int:
		return value.BitLen() / 8
	}
	return 0
}

// fullSize counts a part each time that it occurs in a value. It stops once it is past the limit,
// since a value that holds itself many times over is small in memory and endless when written out.
func fullSize(value any, perItem, limit int) int {
	size := perItem
	switch value := value.(type) {
	case string:
		size += len(value)
	case []any:
		for _, item := range value {
			if size > limit {
				break
			}
			size += fullSize(item, perItem, limit-size)
		}
	case map[string]any:
		for key, item := range value {
			if size > limit {
				break
			}
			size += len(key) + fullSize(item, perItem, limit-size)
		}
	}
	return size
}

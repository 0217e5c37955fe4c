package decide

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"protect/protect/reading"
	"protect/protect/rules"
	"protect/protect/rules/expr"
)

const alertPrefix = "alerts."

// Value is what one of a rule's expressions gave.
type Value struct {
	rules.Expression
	Truth  bool
	Amount float64
	Err    error
	Note   string // why it is not what jq would give
}

// permanent is a cause of unknown that waiting cannot cure.
type permanent struct{ error }

func (r *round) evaluate(f *facts, e rules.Expression) Value {
	v := Value{Expression: e, Err: r.checkFields(f, e)}
	if v.Err != nil {
		return v
	}
	var err error
	if e.Number {
		v.Amount, err = Number(e.Expr, f.queue.JSON, r.wall)
	} else if err = notKept(f, e); err == nil {
		v.Truth, err = e.Bool(f.queue.JSON, r.wall)
	}
	if err != nil {
		v.Err = fmt.Errorf("%s %w", e.Key, err)
	}
	return v
}

// notKept guards against jq's null < 1, by which a number that the broker does not keep would
// read as a consumer that has stopped.
func notKept(f *facts, e rules.Expression) error {
	for _, field := range e.Fields {
		if f.queue.JSON[field[0]] != nil {
			continue
		}
		if f.noCounters && field[0] == "message_stats" || f.queue.Subscribed < 0 {
			return fmt.Errorf("reads %s, which this broker is set not to keep", field)
		}
	}
	return nil
}

// Number evaluates progress or arrivals. An absent counter is 0, but any other absent
// field is an error: as 0 it would look like a consumer or a publisher that has stopped.
func Number(e *expr.Expr, queue reading.Object, now time.Time) (float64, error) {
	n, err := e.Number(queue, now)
	if errors.Is(err, expr.ErrNull) && readsOnlyCounters(e) {
		return 0, nil
	}
	return n, err
}

func readsOnlyCounters(e *expr.Expr) bool {
	isOther := func(f expr.Field) bool { return f[0] != "message_stats" }
	return !e.ReadsAll && len(e.Fields) > 0 && !slices.ContainsFunc(e.Fields, isOther)
}

// Timeable reports whether the broker's samples tell what an expression gave in the past.
func Timeable(e *expr.Expr) bool {
	sampledOrFixed := []string{"messages", "messages_ready", "messages_unacknowledged", "name", "vhost", "type", "durable", "arguments"}
	return !e.ReadsAll && !slices.ContainsFunc(e.Fields, func(f expr.Field) bool {
		isCounter := len(f) == 2 && f[0] == "message_stats" && !strings.HasSuffix(f[1], "_details")
		return !isCounter && !slices.Contains(sampledOrFixed, f[0])
	})
}

func misspeltFields(e *expr.Expr) []expr.Field {
	return slices.DeleteFunc(slices.Clone(e.Fields), func(f expr.Field) bool {
		_, misspelt := rules.Misspelt(f)
		return !misspelt
	})
}

// checkFields refuses an expression with a typing error, which would quietly never fire.
// A field that the queue does have is one from a RabbitMQ newer than this program.
func (r *round) checkFields(f *facts, e rules.Expression) error {
	if r.sampled && !Timeable(e.Expr) {
		return errors.New("the broker keeps no samples of it")
	}
	fields, known := r.misspelt[e.Expr]
	if !known {
		fields = misspeltFields(e.Expr)
		r.misspelt[e.Expr] = fields
	}
	for _, field := range fields {
		if _, present := field.In(f.queue.JSON); !present {
			problem := fmt.Sprintf("%s reads %s, which no RabbitMQ has", e.Key, field)
			if meant, _ := rules.Misspelt(field); meant != "" {
				problem += "; did you mean " + meant + "?"
			}
			return permanent{errors.New(problem)}
		}
	}
	return nil
}

func valuesRead(e *expr.Expr, queue reading.Object) string {
	var values []string
	for _, field := range e.Fields {
		value, _ := field.In(queue)
		values = append(values, field.String()+" is "+expr.Preview(value))
	}
	if len(values) == 0 {
		return ""
	}
	return " (" + strings.Join(values, ", ") + ")"
}

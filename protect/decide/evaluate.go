package decide

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"protect/protect/rules"
	"protect/protect/rules/expr"
)

func (j *judge) truth(e rules.Expression) (bool, error) {
	if err := j.checkFields(e); err != nil {
		return false, err
	}
	for _, field := range e.Fields {
		// In jq null < 1 is true, so a number that is not kept would read as a stopped consumer.
		notKept := field[0] == "message_stats" || j.queue.JSON["consumers"] == nil
		if j.snapshot.NoCounters && notKept && j.queue.JSON[field[0]] == nil {
			return false, fmt.Errorf("%s reads %s, which this broker is set not to keep", e.Key, field)
		}
	}
	holds, err := e.Bool(j.queue.JSON, j.round.wall)
	if err != nil {
		return false, fmt.Errorf("%s %w", e.Key, err)
	}
	return holds, nil
}

func (j *judge) number(e rules.Expression) (float64, error) {
	if err := j.checkFields(e); err != nil {
		return 0, err
	}
	n, err := Number(e.Expr, j.queue, j.round.wall)
	if err != nil {
		return 0, fmt.Errorf("%s %w", e.Key, err)
	}
	return n, nil
}

// Number evaluates progress or arrivals. An absent counter is 0, but any other absent
// field is an error: as 0 it would look like a consumer or a publisher that has stopped.
func Number(e *expr.Expr, q Queue, now time.Time) (float64, error) {
	n, err := e.Number(q.JSON, now)
	if errors.Is(err, expr.ErrNull) && readsOnlyCounters(e) {
		return 0, nil
	}
	return n, err
}

func readsOnlyCounters(e *expr.Expr) bool {
	return !e.ReadsAll && len(e.Fields) > 0 && !slices.ContainsFunc(e.Fields, func(f expr.Field) bool { return f[0] != "message_stats" })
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
func (j *judge) checkFields(e rules.Expression) error {
	if j.queue.Sampled && !Timeable(e.Expr) {
		return errors.New("the broker keeps no samples of it")
	}
	fields, known := j.round.misspelt[e.Expr]
	if !known {
		fields = misspeltFields(e.Expr)
		j.round.misspelt[e.Expr] = fields
	}
	for _, field := range fields {
		if _, present := field.In(j.queue.JSON); !present {
			problem := fmt.Sprintf("%s reads %s, which no RabbitMQ has", e.Key, field)
			if meant, _ := rules.Misspelt(field); meant != "" {
				problem += "; did you mean " + meant + "?"
			}
			return fatal{errors.New(problem)}
		}
	}
	return nil
}

func valuesRead(e *expr.Expr, q Queue) string {
	var values []string
	for _, field := range e.Fields {
		value, _ := field.In(q.JSON)
		values = append(values, field.String()+" is "+expr.Preview(value))
	}
	if len(values) == 0 {
		return ""
	}
	return " (" + strings.Join(values, ", ") + ")"
}

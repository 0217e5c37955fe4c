package lint

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"time"

	"protect/protect/decide"
	"protect/protect/rules"
	"protect/protect/rules/expr"
)

//go:embed samples.json
var samplesJSON []byte

// sample is a real broker's reply.
type sample struct {
	Kind  string
	Queue map[string]any
}

var samples = sync.OnceValue(func() (list []sample) {
	if err := json.Unmarshal(samplesJSON, &list); err != nil {
		panic(err)
	}
	return list
})

func doubtfulFields(e rules.Expression) (problems []Problem) {
	for _, field := range e.Fields {
		meant, misspelt := rules.Misspelt(field)
		switch {
		case misspelt:
			hint := "protect query QUEUE . shows the fields"
			if meant != "" {
				hint = fmt.Sprintf("did you mean %s?", meant)
			}
			problems = append(problems, errorAt(0, hint, "%s reads %s, which no RabbitMQ has", e.Key, field))
		case field[0] == "backing_queue_status":
			problems = append(problems, warningAt(0, "to notice a queue that stops receiving, set silent_after and leave arrivals out",
				"%s reads %s, which quorum queues lack and is gone from RabbitMQ 3.13 on", e.Key, field))
		}
	}
	return problems
}

var quotedNumber = regexp.MustCompile(`\.(messages\w*|consumers) [<>=!]=? "\d+"`)

func quotedNumbers(e rules.Expression) []Problem {
	if !quotedNumber.MatchString(e.Canonical) {
		return nil
	}
	return []Problem{errorAt(0, "write the number without quotes", "%s compares a number with text, so its answer never changes", e.Key)}
}

// resultOnSamples gives an error for an expression that cannot work, and a warning for one that
// fails on some kinds of queue.
func resultOnSamples(e rules.Expression) []Problem {
	var failures []string
	hadItsFields := false
	for _, s := range samples() {
		if err := try(e, s.Queue); err != nil {
			failures = append(failures, fmt.Sprintf("%s, tried on %s, %v", e.Key, s.Kind, err))
			hadItsFields = hadItsFields || len(nullFields(e, s.Queue)) == 0
		}
	}
	neverWorks := len(failures) == len(samples()) && hadItsFields
	switch {
	case neverWorks && e.Number:
		return []Problem{errorAt(0, "it must give one number, as in .message_stats.ack", "%s", failures[0])}
	case neverWorks:
		return []Problem{errorAt(0, "it must give one true or false, as in .messages > 10", "%s", failures[0])}
	case len(failures) > 0 && len(doubtfulFields(e)) == 0: // else that check names the cause
		const hint = "such a queue would be unknown; give absent fields a value, as in (.message_stats.ack // 0), and use any() or all() on lists"
		return []Problem{warningAt(0, hint, "%s", failures[0])}
	}
	return nil
}

func nullFields(e rules.Expression, queue map[string]any) []expr.Field {
	return slices.DeleteFunc(slices.Clone(e.Fields), func(f expr.Field) bool {
		value, _ := f.In(queue)
		return value != nil
	})
}

func try(e rules.Expression, queue map[string]any) error {
	now := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	if !e.Number {
		_, err := e.Bool(queue, now)
		return err
	}
	_, err := decide.Number(e.Expr, decide.Queue{JSON: queue}, now)
	return err
}

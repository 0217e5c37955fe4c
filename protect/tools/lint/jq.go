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
	"protect/protect/rules/tomlfile"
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

func (l linter) expressions(r *rules.Rule) {
	for _, e := range r.Expressions() {
		id := e.Key + "\x00" + e.Source
		problems, done := l.checked[id]
		if !done {
			problems = checkExpression(e)
			l.checked[id] = problems
		}
		for _, p := range problems {
			p.Line = lineOf(r, e.Key)
			l.found[p] = true
		}
	}
}

var quotedNumber = regexp.MustCompile(`\.(messages\w*|consumers) [<>=!]=? "\d+"`)

func checkExpression(e rules.Expression) (problems []tomlfile.Problem) {
	for _, field := range e.Fields {
		if meant, misspelt := rules.Misspelt(field); misspelt {
			hint := "protect query QUEUE . shows the fields"
			if meant != "" {
				hint = fmt.Sprintf("did you mean %s?", meant)
			}
			problems = append(problems, tomlfile.Problem{Text: fmt.Sprintf("%s reads %s, which no RabbitMQ has", e.Key, field), Hint: hint})
		} else if field[0] == "backing_queue_status" {
			problems = append(problems, tomlfile.Problem{Warning: true,
				Text: fmt.Sprintf("%s reads %s, which quorum queues lack and is gone from RabbitMQ 3.13 on", e.Key, field),
				Hint: "to notice a queue that stops receiving, set silent_after and leave arrivals out"})
		}
	}
	if quotedNumber.MatchString(e.Canonical) {
		problems = append(problems, tomlfile.Problem{Text: e.Key + " compares a number with text, so its answer never changes", Hint: "write the number without quotes"})
	}
	if slices.ContainsFunc(problems, func(p tomlfile.Problem) bool { return !p.Warning }) {
		return problems
	}
	if p := tryOnSamples(e); p != nil && (!p.Warning || len(problems) == 0) {
		problems = append(problems, *p)
	}
	return problems
}

// tryOnSamples gives an error for an expression that cannot work, and a warning for one that
// fails on some kinds of queue, or reads what the samples lack.
func tryOnSamples(e rules.Expression) *tomlfile.Problem {
	var first *tomlfile.Problem
	worked, hadItsFields := false, false
	for _, s := range samples() {
		err := try(e, s.Queue)
		if worked = worked || err == nil; err == nil {
			continue
		}
		hadItsFields = hadItsFields || !slices.ContainsFunc(e.Fields, func(f expr.Field) bool { value, _ := f.In(s.Queue); return value == nil })
		if first == nil {
			first = &tomlfile.Problem{Text: fmt.Sprintf("%s, tried on %s, %v", e.Key, s.Kind, err), Warning: true,
				Hint: "such a queue would be unknown; give absent fields a value, as in (.message_stats.ack // 0), and use any() or all() on lists"}
		}
	}
	if first != nil && !worked && hadItsFields {
		first.Warning, first.Hint = false, "it must give one true or false, as in .messages > 10"
		if e.Number {
			first.Hint = "it must give one number, as in .message_stats.ack"
		}
	}
	return first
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

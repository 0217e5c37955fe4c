package lint

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"protect/protect/rules"
	"protect/protect/rules/expr"
)

func doubtfulFields(e rules.Expression) (problems []Problem) {
	for _, field := range e.Fields {
		meant, misspelt := rules.Misspelt(field)
		switch {
		case misspelt:
			problems = append(problems, errorAt(0, "did you mean "+meant+"?", "%s reads %s, which no RabbitMQ has", e.Key, field))
		case field[0] == "backing_queue_status":
			problems = append(problems, warningAt(0, "to notice a queue that stops receiving, set silent_after and leave arrivals out",
				"%s reads %s, which quorum queues lack and is gone from RabbitMQ 3.13 on", e.Key, field))
		case !rules.KnownField(field):
			problems = append(problems, warningAt(0,
				"unless your broker is newer, it is always null; protect query QUEUE . shows the fields",
				"%s reads %s, which RabbitMQ 3.6 to 4.3 do not have", e.Key, field))
		}
	}
	return problems
}

var quotedNumber = regexp.MustCompile(`\.(messages\w*|consumers) [<>=!]=? "\d+"`)

func quotedNumbers(e rules.Expression) []Problem {
	if !quotedNumber.MatchString(e.Canonical) {
		return nil
	}
	return []Problem{errorAt(0, "write the number without quotes",
		"%s compares a number with text, so its answer never changes", e.Key)}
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
		const hint = "such a queue would be unknown; give absent fields a value, " +
			"as in (.message_stats.ack // 0), and use any() or all() on lists"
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

// trueOfNull finds a condition that an empty queue meets only because a field is null, which jq
// sorts below every number and adds as if it were not there.
func trueOfNull(e rules.Expression) []Problem {
	if e.Number || len(doubtfulFields(e)) > 0 {
		return nil
	}
	for _, queue := range emptyQueues() {
		if holds, _ := e.Bool(queue, sampleTime); !holds {
			continue
		}
		for _, field := range nullFields(e, queue) {
			if !expectsNull(e, field) && someNumberFails(e, queue, field) {
				hint := fmt.Sprintf("in jq, null < 1 is true and null + 1 is 1; write %s != null and (…)", jqPath(field))
				if field[0] == "message_stats" {
					hint = fmt.Sprintf("write .messages > 0 and (…), or (%s // 0) if an unused queue is meant too", jqPath(field))
				}
				return []Problem{warningAt(0, hint, "%s is true of an empty queue, because %s is null there", e.Key, jqPath(field))}
			}
		}
	}
	return nil
}

// expectsNull reports whether the writer has thought of the field's absence. A default does not
// show that for a time: (.t // 0) is in 1970.
func expectsNull(e rules.Expression, field expr.Field) bool {
	covers := func(f expr.Field) bool { return len(f) <= len(field) && slices.Equal(f, field[:len(f)]) }
	isTime := e.ReadsClock && field[0] != "message_stats"
	return slices.ContainsFunc(e.Tested, covers) || slices.ContainsFunc(e.Defaulted, covers) && !isTime
}

func someNumberFails(e rules.Expression, queue map[string]any, field expr.Field) bool {
	now := float64(sampleTime.Unix())
	return slices.ContainsFunc([]float64{0, 1, now, now * 1000}, func(n float64) bool {
		holds, err := e.Bool(withValue(queue, field, n), sampleTime)
		return err == nil && !holds
	})
}

var plainKey = regexp.MustCompile(`^[a-zA-Z_]\w*$`)

// jqPath writes a field so that it can be pasted into an expression.
func jqPath(field expr.Field) (path string) {
	for _, key := range field {
		if !plainKey.MatchString(key) {
			key = strconv.Quote(key)
		}
		path += "." + key
	}
	return path
}

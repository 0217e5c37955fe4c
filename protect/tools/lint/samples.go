package lint

import (
	_ "embed"
	"encoding/json"
	"maps"
	"strings"
	"sync"
	"time"

	"protect/protect/decide"
	"protect/protect/rules"
	"protect/protect/rules/expr"
)

//go:embed samples.json
var samplesJSON []byte

var sampleTime = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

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

// emptyQueues are the samples as they would be with no message in them.
var emptyQueues = sync.OnceValue(func() (queues []map[string]any) {
	for _, s := range samples() {
		queue := maps.Clone(s.Queue)
		for key, value := range queue {
			if _, isNumber := value.(float64); isNumber && strings.HasPrefix(key, "message") {
				queue[key] = 0.0
			}
		}
		queues = append(queues, queue)
	}
	return queues
})

// withValue returns a copy of a JSON object in which a field is set.
func withValue(object map[string]any, field expr.Field, value any) map[string]any {
	if len(field) > 1 {
		inner, _ := object[field[0]].(map[string]any)
		value = withValue(inner, field[1:], value)
	}
	changed := map[string]any{}
	maps.Copy(changed, object)
	changed[field[0]] = value
	return changed
}

func try(e rules.Expression, queue map[string]any) error {
	if !e.Number {
		_, err := e.Bool(queue, sampleTime)
		return err
	}
	_, err := decide.Number(e.Expr, queue, sampleTime)
	return err
}

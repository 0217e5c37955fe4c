// Package scenario plays a queue's history through the production verdicts, on a simulated clock.
package scenario

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"protect/protect/journal"
	"protect/protect/rules"
	"protect/protect/rules/expr"
	"protect/protect/rules/tomlfile"
)

// unwatched is the verdict on a queue that has no enabled rule.
const unwatched = "unwatched"

// File is a file of scenarios.
type File struct {
	Name      string
	Rules     string // the rules file that it names, as written
	Scenarios []*Scenario
}

// Scenario is one queue over time.
type Scenario struct {
	Name  string
	line  int
	queue rules.ID  // its broker and vhost may be empty
	start time.Time // a wall clock, in whatever zone the rules have
	steps []step
}

// step is one pass: what the broker shows, and what is expected of it.
type step struct {
	line            int
	at              time.Duration
	queue, upstream object // nil does not exist
	consumers       []consumer
	down            bool

	verdict, reason, runs string
	restarts, events      []string // nil events are not checked
}

type object = map[string]any

// Parse reads scenarios. The error is tomlfile.Problems.
func Parse(name, text string) (*File, error) {
	doc, top, err := tomlfile.Parse(name, text)
	if err != nil {
		return nil, err
	}
	file := &File{Name: name}
	top.Read(tomlfile.Fields{
		"rules":    tomlfile.Into(&file.Rules, tomlfile.Value.Text),
		"scenario": func(v tomlfile.Value) { file.Scenarios = tomlfile.List(v, readScenario) },
	})
	if len(file.Scenarios) == 0 && doc.Err() == nil {
		doc.Add(1, "the file has no [[scenario]]", "")
	}
	return file, doc.Err()
}

func readScenario(v tomlfile.Value) *Scenario {
	s := &Scenario{line: v.Line(), start: time.Date(2027, 6, 1, 12, 0, 0, 0, time.UTC)}
	v.Read(tomlfile.Fields{
		"name":   tomlfile.Into(&s.Name, tomlfile.Value.Text),
		"queue":  func(v tomlfile.Value) { s.queue.Name, _ = v.Exact() },
		"broker": tomlfile.Into(&s.queue.Broker, tomlfile.Value.Text),
		"vhost":  tomlfile.Into(&s.queue.Vhost, tomlfile.Value.Text),
		"start":  tomlfile.Into(&s.start, readStart),
		"step": func(v tomlfile.Value) {
			last := step{at: -time.Minute}
			for _, item := range v.Items() {
				last = readStep(item, last)
				s.steps = append(s.steps, last)
			}
		},
	})
	switch {
	case s.queue.Name == "":
		v.Problem("", "the scenario names no queue")
	case !slices.ContainsFunc(s.steps, func(s step) bool { return s.verdict != "" || s.restarts != nil || s.events != nil }):
		v.Problem("add a [[scenario.step]] with verdict, restarts or events", "the scenario expects nothing")
	case s.Name == "":
		s.Name = s.queue.Name
	}
	return s
}

func readStart(v tomlfile.Value) time.Time {
	text := strings.Replace(v.Text(), "T", " ", 1)
	for _, layout := range []string{"2006-01-02 15:04", time.DateTime, time.DateOnly} {
		if start, err := time.Parse(layout, text); err == nil {
			return start
		}
	}
	v.Problem("it is read in the rules' timezone", `start must look like "2027-06-01 12:00"`)
	return time.Time{}
}

func readStep(v tomlfile.Value, last step) step {
	s := step{line: v.Line(), at: last.at + time.Minute, queue: last.queue, upstream: last.upstream, consumers: last.consumers}
	kinds := journal.Names(journal.Kinds())
	verdicts := append(journal.Names(journal.Kinds(journal.IsVerdict)), unwatched)
	exists := true
	v.Read(tomlfile.Fields{
		"at":          tomlfile.Into(&s.at, tomlfile.Value.Duration),
		"json":        func(v tomlfile.Value) { s.queue = readJSON(v, s.queue) },
		"upstream":    func(v tomlfile.Value) { s.upstream = readJSON(v, s.upstream) },
		"consumers":   func(v tomlfile.Value) { s.consumers = tomlfile.List(v, readConsumer) },
		"exists":      tomlfile.Into(&exists, tomlfile.Value.Bool),
		"broker_down": tomlfile.Into(&s.down, tomlfile.Value.Bool),
		"verdict":     func(v tomlfile.Value) { s.verdict = v.OneOf(verdicts...) },
		"reason":      tomlfile.Into(&s.reason, tomlfile.Value.Text),
		"restarts":    func(v tomlfile.Value) { s.restarts = tomlfile.List(v, tomlfile.Value.Text) },
		"runs":        tomlfile.Into(&s.runs, tomlfile.Value.Text),
		"events": func(v tomlfile.Value) {
			s.events = tomlfile.List(v, func(item tomlfile.Value) string { return item.OneOf(kinds...) })
		},
	})
	if !exists {
		s.queue, s.consumers = nil, nil
	}
	if s.at <= last.at {
		v.Problem("at counts from the start of the scenario", "the step is not later than the one before it")
	}
	return s
}

func readConsumer(v tomlfile.Value) (c consumer) {
	count := func(v tomlfile.Value) int64 { return int64(v.Int(0)) }
	v.Read(tomlfile.Fields{
		"server":       tomlfile.Into(&c.server, tomlfile.Value.Text),
		"held":         tomlfile.Into(&c.held, count),
		"acks":         tomlfile.Into(&c.acks, count),
		"rejects":      tomlfile.Into(&c.rejects, count),
		"redeliveries": tomlfile.Into(&c.redeliveries, count),
		"client":       tomlfile.Into(&c.client, tomlfile.Value.Text),
		"channel":      tomlfile.Into(&c.channel, tomlfile.Value.Text),
	})
	return c
}

// readJSON takes a table as changes to the last step's JSON, and a string as all of it.
func readJSON(v tomlfile.Value, last object) (queue object) {
	switch value := v.JSON().(type) {
	case object:
		return merge(v, nil, last, value)
	case string:
		if err := json.Unmarshal([]byte(value), &queue); err != nil || queue == nil {
			v.Problem("", "%s is not a JSON object", v.Key)
		}
	default:
		v.Problem("", "%s must be a table, or JSON in a string", v.Key)
	}
	return queue
}

func merge(v tomlfile.Value, at expr.Field, last, changes object) object {
	merged := object{}
	maps.Copy(merged, last)
	for key, value := range changes {
		field := append(slices.Clip(at), key)
		if meant, misspelt := rules.Misspelt(field); misspelt {
			v.Problem(strings.TrimSuffix("did you mean "+meant+"?", "did you mean ?"), "no RabbitMQ has the field %s", field)
		} else if _, isText := value.(string); isText && (strings.HasPrefix(field[0], "message") || key == "consumers") {
			v.Problem("write it without quotes", "%s must be a number", field)
		} else if inner, isObject := value.(object); isObject {
			before, _ := last[key].(object)
			value = merge(v, field, before, inner)
		}
		merged[key] = value
	}
	return merged
}

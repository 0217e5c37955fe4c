package scenario

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"protect/protect/decide"
	"protect/protect/rules"
	"protect/protect/text"
)

// Player plays scenarios against one rules file.
type Player struct {
	file    *rules.File
	places  []rules.Place
	slowest map[string]*rules.Rule // by program: the exact rule with the longest cooldown
}

// NewPlayer prepares for any number of scenarios.
func NewPlayer(file *rules.File) *Player {
	p := &Player{file, file.Places(), map[string]*rules.Rule{}}
	for _, r := range file.Rules {
		if !r.Enabled || r.Match != "" || file.RuleFor(r.ID(r.Queue)) != r {
			continue
		}
		for _, program := range file.Programs(r.Bind(r.Queue)) {
			if id := file.Identity(program); p.slowest[id] == nil || r.Cooldown > p.slowest[id].Cooldown {
				p.slowest[id] = r
			}
		}
	}
	return p
}

// Failure is the first step of a scenario that went otherwise than expected.
type Failure struct {
	Line  int
	Lines [][]string // each a label and a text
}

// Play returns nil if the scenario goes as it expects.
func (p *Player) Play(s *Scenario) *Failure {
	w, err := p.find(s.queue)
	if err != nil {
		return &Failure{s.line, [][]string{{"problem", err.Error()}}}
	}
	file, memory := p.around(w), &decide.Memory{}
	start := time.Date(s.start.Year(), s.start.Month(), s.start.Day(), s.start.Hour(), s.start.Minute(), s.start.Second(), 0, file.Timezone)
	for _, step := range s.steps {
		got := actual{verdict: unwatched, reason: "no enabled rule covers the queue"}
		if w.Rule != nil {
			got = observe(w.ID, decide.Pass(file, memory, step.readings(w), start.Add(step.at)))
		}
		if lines := step.compare(got); lines != nil {
			if w.Rule != nil {
				lines = append(lines, []string{"rule", fmt.Sprintf("%s:%d", file.Name, w.Line)})
			}
			return &Failure{step.line, append([][]string{{"at", text.Duration(step.at)}}, lines...)}
		}
	}
	return nil
}

func (p *Player) find(id rules.ID) (w rules.Watch, err error) {
	if id.Broker != "" && p.file.Brokers[id.Broker] == nil {
		return w, fmt.Errorf("the rules have no broker %q", id.Broker)
	}
	for _, place := range p.places {
		r := p.file.RuleFor(place.ID(id.Name))
		if r == nil || !r.Enabled || place != (rules.Place{Broker: cmp.Or(id.Broker, place.Broker), Vhost: cmp.Or(id.Vhost, place.Vhost)}) {
			continue
		}
		if w.Rule != nil {
			return w, fmt.Errorf("the rules on lines %d and %d both cover the name; give the scenario a broker or vhost", w.Line, r.Line)
		}
		w = r.Bind(id.Name)
	}
	return w, nil
}

// around keeps the rules that bear on one queue: its own, and those that share a program, and
// so a cooldown, with it. Thousands of others would each be judged missing at every step.
func (p *Player) around(w rules.Watch) *rules.File {
	if w.Rule == nil {
		return p.file
	}
	kept := []*rules.Rule{p.file.RuleFor(w.ID)}
	for _, program := range p.file.Programs(w) {
		if r := p.slowest[p.file.Identity(program)]; r != nil && !slices.Contains(kept, r) {
			kept = append(kept, r)
		}
	}
	return p.file.With(kept...)
}

type actual struct {
	verdict, reason, action string
	restarts, runs, events  []string
}

func observe(id rules.ID, outcome decide.Outcome) actual {
	got := actual{verdict: unwatched, reason: "the queue does not exist, and only a match covers its name"}
	for _, r := range outcome.Reports {
		if r.ID == id {
			got = actual{verdict: string(r.Verdict), reason: r.Reason, action: r.Action}
		}
	}
	for _, r := range outcome.Restarts {
		if r.Notice.Queue == id.Name || slices.Contains(r.Notice.Shared, id.Name) {
			got.restarts, got.runs = append(got.restarts, r.Server), append(got.runs, r.String())
			got.events = append(got.events, string(r.Notice.Event.Event))
		}
	}
	for _, e := range outcome.Events {
		if e.Broker == id.Broker && (e.Queue == "" || e.Queue == id.Name && e.Vhost == id.Vhost) {
			got.events = append(got.events, string(e.Event))
		}
	}
	return got
}

func set(list []string) string {
	return cmp.Or(strings.Join(slices.Compact(slices.Sorted(slices.Values(list))), ", "), "none")
}

func (s step) compare(got actual) (lines [][]string) {
	expect := func(what string, holds bool, want, have string) {
		if !holds {
			lines = append(lines, []string{"expected", what + " " + want}, []string{"actual", what + " " + have})
		}
	}
	expect("verdict", s.verdict == "" || s.verdict == got.verdict, s.verdict, got.verdict)
	expect("restarts", set(s.restarts) == set(got.restarts), set(s.restarts), set(got.restarts))
	expect("runs", s.runs == "" || slices.Contains(got.runs, s.runs), s.runs, set(got.runs))
	expect("events", s.events == nil || set(s.events) == set(got.events), set(s.events), set(got.events))
	if !strings.Contains(got.reason, s.reason) {
		lines = append(lines, []string{"expected", fmt.Sprintf("a reason with %q", s.reason)})
	}
	if lines != nil {
		lines = append(lines, []string{"reason", got.reason})
	}
	if lines != nil && got.action != "" {
		lines = append(lines, []string{"action", got.action})
	}
	return lines
}

// Package check explains one queue as a pass would judge it now. It changes nothing.
package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"protect/protect/decide"
	"protect/protect/journal"
	"protect/protect/pass"
	"protect/protect/rabbit"
	"protect/protect/reading"
	"protect/protect/rules"
)

// With no pass for this long, the state's clocks say less than the broker's samples.
const freshFor = 10 * time.Minute

// Result is one queue, explained.
type Result struct {
	*decide.Report
	Time      time.Time
	Depths    []int64       // oldest first
	Span      time.Duration // of Depths
	LastPass  time.Time
	FromState bool  // the verdict is timed by the state, not by the broker's samples
	StateErr  error // why the state could not be read
}

// State is the state as the commands that only look see it. It is empty if it cannot be read.
type State struct {
	*pass.State
	Err error
}

// ReadState reads the state of the rules, if they have one.
func ReadState(file *rules.File) State {
	if file.State == "" {
		return State{State: &pass.State{}}
	}
	read, err := pass.ReadState(file)
	return State{read, err}
}

// Times reports whether recent passes have kept clocks for the queue.
func (s State) Times(w rules.Watch) bool {
	return IsWatched(w) && time.Since(s.LastPass).Abs() < freshFor
}

// IsWatched reports whether a pass looks at the queue.
func IsWatched(w rules.Watch) bool { return w.Line > 0 && w.Enabled }

// WatchOf returns a queue with its rule. One that has none is judged as a match with the defaults
// and no servers would judge it.
func WatchOf(file *rules.File, id rules.ID) rules.Watch {
	own := file.RuleFor(id)
	if own != nil && own.Enabled {
		return own.Bind(id.Name)
	}
	r := *cmp.Or(own, file.Defaults)
	if own == nil {
		r.Place = id.Place
		r.Match = ".*"
		r.Servers = nil
	}
	r.Upstream = rules.ID{}
	return r.Bind(id.Name)
}

// Queue judges one queue.
func Queue(ctx context.Context, file *rules.File, w rules.Watch) *Result {
	return Queues(ctx, file, ReadState(file), []rules.Watch{w})[0]
}

// Queues judges a few queues from one reading, which takes several requests for each.
func Queues(ctx context.Context, file *rules.File, state State, watches []rules.Watch) (results []*Result) {
	readings := pass.Read(ctx, file, decide.WantsOfFew(&state.Memory, watches, state.Times))
	now := time.Now()
	for _, w := range watches {
		c := &Result{Time: now, LastPass: state.LastPass, FromState: state.Times(w), StateErr: state.Err}
		c.Depths, c.Span = recentDepths(w, readings[w.Place].Queues[w.ID.Name].Past)
		c.Report = decide.Explain(file, &state.Memory, w, readings, now)
		if !c.FromState && c.Messages != nil {
			c.takeVerdict(decide.Replay(file, w, readings, now))
		}
		results = append(results, c)
	}
	return results
}

// takeVerdict takes the verdict from the past. What run would do stays as it was: run starts
// its own clocks.
func (c *Result) takeVerdict(replayed *decide.Report) {
	if c.Verdict == journal.Stalled && replayed.Verdict != journal.Stalled {
		return // an old state can know more than samples do
	}
	replayed.Action = c.Action
	if replayed.Verdict == journal.Stalled && c.Verdict == journal.Backlog && c.Action != "" {
		replayed.Action += ", since it does not go by the broker's samples"
	}
	replayed.Pause = c.Pause
	if c.AutoSilence { // a rhythm takes days to learn, and the samples have an hour
		replayed.Silence = c.Silence
	}
	c.Report = replayed
}

// recentDepths thins the samples out to what fits on a line.
func recentDepths(w rules.Watch, past []reading.Moment) (depths []int64, span time.Duration) {
	span, step := 10*time.Minute, 15*time.Second
	if w.For > 0 && w.For < time.Minute {
		span, step = 2*time.Minute, 5*time.Second
	}
	for _, moment := range past {
		if moment.Age <= span && moment.Age%step == 0 {
			depths = append(depths, moment.Messages)
		}
	}
	return depths, span
}

// Fetch returns a queue's JSON.
func Fetch(ctx context.Context, file *rules.File, id rules.ID) (reading.Object, error) {
	client, err := rabbit.Open(file.Brokers[id.Broker])
	if err != nil {
		return nil, err
	}
	defer client.Close()
	queue, err := client.Queue(ctx, id.Vhost, id.Name)
	if !errors.Is(err, rabbit.ErrNotFound) {
		return queue, err
	}
	listed, err := client.Names(ctx, id.Vhost)
	if listed[id.Name] != nil {
		return nil, fmt.Errorf("%s is on a node that is down", id)
	}
	return nil, cmp.Or(err, fmt.Errorf("there is no queue %s", id))
}

// Holding narrows down the places in which the rules would cover a name, as a match for every other
// queue does in each vhost, to those that have the queue or are expected to. If none has, it
// keeps one in which to call the queue missing.
func Holding(ctx context.Context, file *rules.File, places []rules.Place, name string) []rules.Place {
	wants := decide.Wants{}
	for _, place := range places {
		need := func(other string) (reading.Need, bool) { return reading.Need{}, other == name }
		wants[place] = &reading.Want{Names: []string{name}, Need: need}
	}
	readings := pass.Read(ctx, file, wants)
	var holding []rules.Place
	for _, place := range places {
		if readings[place].Err != nil {
			return places
		}
		if _, exists := readings[place].Queues[name]; exists || file.RuleFor(place.ID(name)).Match == "" {
			holding = append(holding, place)
		}
	}
	if len(holding) > 0 {
		return holding
	}
	remembered := ReadState(file).Queues
	i := slices.IndexFunc(places, func(p rules.Place) bool { return remembered[p.Broker][p.Vhost][name] != nil })
	return []rules.Place{places[max(i, 0)]}
}

// Package check explains one queue as a pass would judge it now. It changes nothing.
package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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

// Queue judges one queue.
func Queue(ctx context.Context, file *rules.File, w rules.Watch) *Result {
	c, s := &Result{}, &pass.State{}
	if file.State != "" {
		s, c.StateErr = pass.ReadState(file)
	}
	c.LastPass = s.LastPass
	c.FromState = time.Since(s.LastPass).Abs() < freshFor && file.RuleFor(w.ID) != nil && w.Enabled

	readings := pass.Read(ctx, file, decide.WantsOfOne(w))
	c.Time = time.Now()
	c.Depths, c.Span = recentDepths(w, readings[w.Place].Queues[w.ID.Name].Past)
	c.Report = decide.Explain(file, &s.Memory, w, readings, c.Time)
	if !c.FromState && c.Messages != nil {
		c.takeVerdict(decide.Replay(file, w, readings, c.Time))
	}
	return c
}

// takeVerdict takes the verdict from the past. What run would do stays as it was: run starts
// its own clocks.
func (c *Result) takeVerdict(replayed *decide.Report) {
	if c.Verdict == journal.Stalled && replayed.Verdict != journal.Stalled {
		return // an old state can know more than samples do
	}
	replayed.Action = c.Action
	replayed.Pause = c.Pause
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

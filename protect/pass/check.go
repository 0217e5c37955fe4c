package pass

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"protect/protect/decide"
	"protect/protect/journal"
	"protect/protect/rabbit"
	"protect/protect/rules"
)

// With no pass for this long, the state's clocks say less than the broker's samples.
const freshFor = 10 * time.Minute

// Checked is one queue, explained.
type Checked struct {
	*decide.Report
	Time      time.Time
	Queue     decide.Queue
	Depths    []int64       // oldest first
	Span      time.Duration // of Depths
	LastPass  time.Time
	FromState bool  // the verdict is timed by the state, not by the broker's samples
	StateErr  error // why the state could not be read
}

// Check judges one queue as a pass would now. It changes nothing.
func Check(ctx context.Context, file *rules.File, w rules.Watch) *Checked {
	brokers := newBrokers(file)
	defer brokers.close()
	c, s := &Checked{}, &State{}
	if file.State != "" {
		s, c.StateErr = ReadState(file)
	}
	c.LastPass = s.LastPass
	c.FromState = time.Since(s.LastPass).Abs() < freshFor && file.RuleFor(w.ID) != nil && w.Enabled

	recent := make(chan *past, 1)
	go func() { recent <- brokers.readPast(ctx, w, recentWindow(w), !c.FromState) }()
	snapshots := brokers.readOne(ctx, w)
	c.Time, c.Queue = time.Now(), snapshots[w.ID.Place].Queues[w.ID.Name]
	history := []*past{<-recent}
	c.Depths, c.Span = history[0].depths(w.ID), history[0].Length

	exact := w
	if w.Match != "" { // whoever asks for a queue by name expects it to exist
		rule := *w.Rule
		rule.Match, exact.Rule = "", &rule
	}
	c.Report = decide.Explain(file, &s.Memory, exact, snapshots, c.Time)
	if !c.FromState && c.Messages != nil {
		history[0].readChannels(ctx, brokers, w, c.Queue)
		if *c.Messages > 0 || w.SilentAfter > 0 {
			history = append(history, brokers.readPast(ctx, w, lastHour, true))
		}
		c.replay(file, w, moments(history, snapshots, c.Time))
	}
	c.Watch = w
	return c
}

// replay takes the verdict from the past. What run would do stays as it was: run starts
// its own clocks.
func (c *Checked) replay(file *rules.File, w rules.Watch, history []decide.Moment) {
	replayed := decide.Replay(file, w, history)
	if c.Verdict == journal.Stalled && replayed.Verdict != journal.Stalled {
		return // an old state can know more than samples do
	}
	replayed.Action, replayed.Pause = c.Action, c.Pause
	c.Report = replayed
}

// Fetch returns a queue's JSON.
func Fetch(ctx context.Context, file *rules.File, id rules.ID) (rabbit.Object, error) {
	brokers := newBrokers(file)
	defer brokers.close()
	client, err := brokers.client(id.Broker)
	if err != nil {
		return nil, err
	}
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

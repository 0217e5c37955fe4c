// Package list gives the verdict on every queue of the brokers, watched or not. It changes nothing.
package list

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"protect/protect/decide"
	"protect/protect/pass"
	"protect/protect/rabbit"
	"protect/protect/rules"
	"protect/protect/tools/check"
)

// Timing says where the clocks behind a verdict come from.
type Timing string

// The timings.
const (
	ByState   Timing = "state"
	BySamples Timing = "samples"
	Untimed   Timing = "nothing" // one reading, which cannot tell a stall from a backlog
)

// Row is one queue.
type Row struct {
	*decide.Report
	TimedBy Timing
}

// Overview is the chosen queues, worst first.
type Overview struct {
	Time     time.Time
	Rows     []*Row
	LastPass time.Time
	StateErr error
	Failures []error       // of brokers and vhosts that could not be read
	Closed   []rules.Place // vhosts on which the user has no permission, and that nobody asked for
}

// Queues judges the queues that choice covers.
func Queues(ctx context.Context, file *rules.File, choice decide.Target) *Overview {
	began := time.Now()
	state := check.ReadState(file)
	o := &Overview{LastPass: state.LastPass, StateErr: state.Err}
	chosen := (&decide.Pause{Target: choice}).Covers
	chosen(rules.Place{Broker: choice.Broker, Vhost: choice.Vhost}.ID("")) // compiles the glob before the vhosts share it

	places, unlisted := findPlaces(ctx, file, choice)
	readings := pass.Read(ctx, file, decide.WantsOfAll(file, &state.Memory, places, chosen, began))
	o.Time = time.Now()
	o.noteFailures(file, choice, places, readings, unlisted)

	var watches []rules.Watch
	for _, place := range places {
		for _, name := range namesIn(file, state, readings, place) {
			if chosen(place.ID(name)) {
				watches = append(watches, check.WatchOf(file, place.ID(name)))
			}
		}
	}
	for _, report := range decide.ExplainAll(file, &state.Memory, watches, readings, o.Time) {
		row := &Row{Report: report, TimedBy: Untimed}
		if state.Times(report.Watch) {
			row.TimedBy = ByState
		}
		o.Rows = append(o.Rows, row)
	}
	lookCloser(ctx, file, o.Rows, began)
	slices.SortFunc(o.Rows, worstFirst)
	return o
}

// findPlaces returns the chosen vhosts: those that the brokers list, and those that the rules name.
func findPlaces(ctx context.Context, file *rules.File, choice decide.Target) (places []rules.Place, failures map[string]error) {
	places = file.Places()
	failures = map[string]error{}
	var lock sync.Mutex
	var running sync.WaitGroup
	for name, broker := range file.Brokers {
		if cmp.Or(choice.Broker, name) != name {
			continue
		}
		running.Go(func() {
			vhosts, err := vhostsOf(ctx, broker, choice.Vhost)
			lock.Lock()
			defer lock.Unlock()
			failures[name] = err
			for _, vhost := range vhosts {
				places = append(places, rules.Place{Broker: name, Vhost: vhost})
			}
		})
	}
	running.Wait()
	places = slices.DeleteFunc(places, func(p rules.Place) bool {
		return cmp.Or(choice.Broker, p.Broker) != p.Broker || cmp.Or(choice.Vhost, p.Vhost) != p.Vhost
	})
	slices.SortFunc(places, rules.Place.Compare)
	return slices.Compact(places), failures
}

func vhostsOf(ctx context.Context, broker *rules.Broker, only string) ([]string, error) {
	if only != "" {
		return []string{only}, nil
	}
	client, err := rabbit.Open(broker)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	return client.Vhosts(ctx)
}

// noteFailures gives each cause once, however many vhosts it spoils.
func (o *Overview) noteFailures(
	file *rules.File, choice decide.Target, places []rules.Place, readings decide.Readings, unlisted map[string]error,
) {
	failures := map[string]error{}
	fail := func(broker string, err error) {
		if err != nil {
			failure := fmt.Errorf("broker %s: %w", broker, err)
			failures[failure.Error()] = failure
		}
	}
	for broker, err := range unlisted {
		fail(broker, err)
	}
	watched := file.Places()
	for _, place := range places {
		err := readings[place].Err
		if errors.Is(err, rabbit.ErrDenied) && choice.Vhost == "" && !slices.Contains(watched, place) {
			o.Closed = append(o.Closed, place)
		} else {
			fail(place.Broker, err)
		}
	}
	for _, said := range slices.Sorted(maps.Keys(failures)) {
		o.Failures = append(o.Failures, failures[said])
	}
}

// namesIn lists the queues that a vhost has, and those that a pass would expect in it.
func namesIn(file *rules.File, state check.State, readings decide.Readings, place rules.Place) []string {
	names := slices.Collect(maps.Keys(readings[place].Queues))
	for _, w := range file.Watched(place, maps.Keys(state.Queues[place.Broker][place.Vhost])) {
		names = append(names, w.ID.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func worstFirst(a, b *Row) int {
	return cmp.Or(
		a.Verdict.Compare(b.Verdict), cmp.Compare(b.Queue().Messages, a.Queue().Messages),
		strings.Compare(a.ID.Name, b.ID.Name), a.ID.Compare(b.ID),
	)
}

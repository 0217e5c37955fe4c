package pass

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/segmentio/encoding/json" // as state.Load does

	"protect/protect/decide"
	"protect/protect/journal"
	"protect/protect/reading"
	"protect/protect/rules"
	"protect/protect/testkit/lab"
)

func TestVersion1StateOpensWhole(t *testing.T) {
	file, err := rules.Load(filepath.Join(lab.Root(), "testdata/v1/rules.toml"))
	lab.Must(t, err)
	s, err := ReadState(file)
	lab.Must(t, err)
	var open []string
	for _, e := range s.Open() {
		open = append(open, fmt.Sprint(e.Event, " ", e.Queue))
	}
	want := []string{"held ", "stalled hung", "stalled one-hung", "unforwarded 气象/quiet", "silent 气象/quiet", "alert 气象/quiet", "backlog slow"}
	if difference := cmp.Diff(want, open); difference != "" {
		t.Error(difference)
	}
	if len(s.Pauses) != 3 || len(s.Unlogged) != 1 || len(s.Outbox["sms"]) != 7 {
		t.Errorf("%d pauses, %d unlogged, %d pending", len(s.Pauses), len(s.Unlogged), len(s.Outbox["sms"]))
	}

	// With nothing changed on the broker, no alert begins or ends, and the cooldown of an hour holds.
	s.Resume(decide.Everything, s.Wall)
	queue := func(depth, held, acks, delivered, published, consumers float64) reading.Queue {
		return reading.FromJSON(reading.Object{
			"messages": depth, "messages_unacknowledged": held, "consumers": consumers, "durable": true,
			"message_stats": reading.Object{"ack": acks, "deliver_get": delivered, "publish": published},
		}, true)
	}
	readings := decide.Readings{file.Places()[0]: {Queues: map[string]reading.Queue{
		"hung": queue(25, 0, 0, 0, 25, 0), "one-hung": queue(20, 20, 9, 29, 29, 2), "gone": queue(0, 0, 0, 0, 0, 1),
		"slow": queue(5, 0, 95, 95, 100, 1), "气象/quiet": queue(2, 1, 43, 44, 45, 1),
	}}}
	start := s.Wall
	for minute := 1; minute <= 60; minute++ {
		outcome := decide.Pass(file, &s.Memory, readings, start.Add(time.Duration(minute)*time.Minute))
		for _, alert := range outcome.Alerts {
			if alert.Event.Event == journal.Resolved && alert.Of != journal.Held || minute == 1 && alert.Queue != "" {
				t.Errorf("minute %d: %+v", minute, alert.Event)
			}
		}
		restarted := slices.ContainsFunc(outcome.Restarts, func(r decide.Restart) bool { return r.Notice.Queue == "hung" })
		if restarted != (minute == 60) {
			t.Errorf("minute %d: restarted is %v", minute, restarted)
		}
	}
}

// No state that parses may crash the commands that would let an operator repair it.
func FuzzState(f *testing.F) {
	file, err := rules.Load(filepath.Join(lab.Root(), "testdata/v1/rules.toml"))
	lab.Must(f, err)
	stored, err := os.ReadFile(file.State)
	lab.Must(f, err)
	f.Add(stored)
	f.Add([]byte(`{"version":1,"programs":null,"general":{"x":null},"queues":{"main":{"/":{"hung":null,"x":null},"y":null},"z":null}}`))
	busy := reading.FromJSON(reading.Object{"messages": 25.0}, true)
	readings := decide.Readings{file.Places()[0]: {Queues: map[string]reading.Queue{"hung": busy, "slow": busy, "气象/quiet": busy}}}
	f.Fuzz(func(t *testing.T, text []byte) {
		var s State
		if json.Unmarshal(text, &s) != nil {
			return
		}
		s.Open()
		if outcome := decide.Pass(file, &s.Memory, readings, time.Unix(1.8e9, 0)); len(outcome.Restarts) > file.MaxRestarts {
			t.Errorf("%d restarts", len(outcome.Restarts))
		}
	})
}

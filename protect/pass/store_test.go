package pass

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"protect/protect/decide"
	"protect/protect/rules"
	"protect/protect/testkit/lab"
)

func TestVersion1StateOpensWhole(t *testing.T) {
	file, err := rules.Load(filepath.Join(lab.Root(), "testdata/v1/rules.toml"))
	lab.Must(t, err)
	s, err := ReadState(file)
	lab.Must(t, err)
	stored, err := os.ReadFile(file.State)
	lab.Must(t, err)
	again, err := json.Marshal(s)
	lab.Must(t, err)
	var want, got any
	lab.Must(t, json.Unmarshal(stored, &want))
	lab.Must(t, json.Unmarshal(again, &got))
	if difference := cmp.Diff(want, got); difference != "" {
		t.Error(difference)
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
	busy := decide.Queue{JSON: map[string]any{"messages": 25.0}}
	snapshots := decide.Snapshots{file.Places()[0]: {Queues: map[string]decide.Queue{"hung": busy, "slow": busy, "气象/quiet": busy}}}
	f.Fuzz(func(t *testing.T, text []byte) {
		var s State
		if json.Unmarshal(text, &s) != nil {
			return
		}
		s.Open()
		if outcome := decide.Pass(file, &s.Memory, snapshots, time.Unix(1.8e9, 0)); len(outcome.Restarts) > file.MaxRestarts {
			t.Errorf("%d restarts", len(outcome.Restarts))
		}
	})
}

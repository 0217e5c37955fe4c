package pass

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"
	"time"

	"protect/protect/decide"
	"protect/protect/reading"
	"protect/protect/rules"
	"protect/protect/testkit/lab"
)

// busyStore has made 20 passes over queues of which one in ten hangs, and has saved.
func busyStore(tb testing.TB, queues int) *store {
	file, err := rules.Parse("rules.toml", tb.TempDir(), "[[rule]]\nmatch = '.*'\nsilent_after = 'auto'")
	lab.Must(tb, err)
	s := &store{State: &State{}, file: file}
	for minute := range 20 {
		vhost := &reading.Vhost{Queues: map[string]reading.Queue{}}
		for i := range queues {
			published := float64(100 * minute)
			acked := published
			if i%10 == 0 {
				acked = min(acked, 500)
			}
			vhost.Queues[fmt.Sprintf("AGME_PQC_E.0001.%04d.R001_001", i)] = reading.FromJSON(reading.Object{
				"messages": published - acked, "messages_ready": published - acked, "consumers": 1.0, "durable": true,
				"message_stats": reading.Object{"publish": published, "deliver_get": acked, "ack": acked},
			}, true)
		}
		decide.Pass(file, &s.Memory, decide.Readings{file.Places()[0]: vhost}, time.Unix(1.8e9+60*int64(minute), 0))
	}
	lab.Must(tb, s.save())
	return s
}

// One library writes the state, and another reads it.
func TestTheStateIsReadAsItWasWritten(t *testing.T) {
	file := busyStore(t, 20).file
	stored, err := os.ReadFile(file.State)
	lab.Must(t, err)
	s, err := ReadState(file)
	lab.Must(t, err)
	again, err := json.Marshal(s)
	lab.Must(t, err)
	if string(again)+"\n" != string(stored) || len(s.Open()) == 0 {
		t.Errorf("stored:\n%s\nread:\n%s", stored, again)
	}
}

func BenchmarkState(b *testing.B) {
	const queues = 5000
	s := busyStore(b, queues)
	info, err := os.Stat(s.file.State)
	lab.Must(b, err)
	b.Run("load", func(b *testing.B) {
		for b.Loop() {
			_, err := ReadState(s.file)
			lab.Must(b, err)
		}
		b.ReportMetric(float64(info.Size())/queues, "bytes/queue")
	})
	b.Run("save", func(b *testing.B) {
		for b.Loop() {
			lab.Must(b, s.save())
		}
	})
}

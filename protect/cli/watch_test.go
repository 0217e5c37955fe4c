//go:build unix

package cli

import (
	"encoding/json"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"protect/protect/testkit/standin"
)

func TestWatchScripts(t *testing.T) {
	var brokers sync.Map
	runScripts(t, "watch", map[string]func(*testscript.TestScript, bool, []string){
		// broker starts a stand-in, and puts its address into $URL and in place of URL in rules.toml.
		"broker": func(ts *testscript.TestScript, _ bool, _ []string) {
			broker := standin.StartBroker()
			ts.Defer(broker.Close)
			brokers.Store(ts, broker)
			ts.Setenv("URL", broker.URL)
			if text, err := os.ReadFile(ts.MkAbs("rules.toml")); err == nil {
				ts.Check(os.WriteFile(ts.MkAbs("rules.toml"), []byte(strings.ReplaceAll(string(text), "URL", broker.URL)), 0o644))
			}
		},
		// queue NAME JSON sets a standin.Queue.
		"queue": func(ts *testscript.TestScript, _ bool, args []string) {
			var queue standin.Queue
			ts.Check(json.Unmarshal([]byte(args[1]), &queue))
			broker, _ := brokers.Load(ts)
			broker.(*standin.Broker).Set(args[0], queue)
		},
		"later": later,
	})
}

// later DURATION [STATE] makes the last pass seem that long ago.
func later(ts *testscript.TestScript, _ bool, args []string) {
	by, err := time.ParseDuration(args[0])
	ts.Check(err)
	path := "rules.state.json"
	if len(args) > 1 {
		path = args[1]
	}
	var state map[string]any
	ts.Check(json.Unmarshal([]byte(ts.ReadFile(path)), &state))
	state["wall"], state["last_pass"] = time.Now().Add(-by), time.Now().Add(-by)
	text, err := json.Marshal(state)
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(path), text, 0o644))
}

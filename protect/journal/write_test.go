package journal

import (
	"os"
	"testing"
	"time"

	"protect/protect/testkit/lab"
)

func TestTornLineDoesNotSwallowTheNext(t *testing.T) {
	path := lab.Write(t, t.TempDir()+"/log", `{"time":"20`, 0o644)
	lab.Must(t, Append(path, []Event{{Time: time.Unix(0, 0).UTC(), Event: Held}}))
	if got, _ := os.ReadFile(path); string(got) != `{"time":"20`+"\n"+`{"time":"1970-01-01T00:00:00Z","event":"held"}`+"\n" {
		t.Errorf("%s", got)
	}
}

package station

import (
	"os"
	"testing"
	"time"

	"protect/protect/rules"
	"protect/protect/testkit/lab"
)

func TestEarlyReadingOfAFileThatChangedIsDropped(t *testing.T) {
	j, at := &judge{Sender: &rules.Sender{Inbox: t.TempDir()}}, spot{inbox, "a.xml"}
	for _, later := range []string{"<a>", "<a></a>"} {
		lab.Write(t, j.path(at), "<a>", 0o644)
		j.readAhead([]spot{at})
		lab.Eventually(t, time.Minute, "the early reading", func() bool { return len(j.ahead[at]) == 1 })
		if later != "<a>" {
			lab.Write(t, j.path(at), later, 0o644)
		}
		info, err := os.Lstat(j.path(at))
		lab.Must(t, err)
		if r, err := j.readNow(&file{spot: at, name: at.stored, info: info}); err != nil || string(r.data) != later || (r.flaw == nil) != (later != "<a>") {
			t.Errorf("read %q with %v, %v; want %q", r.data, r.flaw, err, later)
		}
	}
}

//go:build unix

package notify

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"protect/protect/journal"
	"protect/protect/testkit/lab"
)

var awkwardNames = []string{
	`say "hi"`, `back\slash\`, "a,b]c[d", "two\nlines", "地面观测 A", "-rf", "it's $(id) `id`!", "<!channel> @all",
	`<at user_id="all">`, "[x](http://y) *b* ~s~ &lt;", "{$PROTECT.NODATA} $1", "\x1b[31m\u202e\u00a0", "%41+", " ", "case", "CASE",
	strings.Repeat("地", 85), strings.Repeat("@", 255),
}

func TestNamesStayTextAndTheCommandCanBePasted(t *testing.T) {
	file := load(t, "[notify.n]\ncommand = 'x'\n[[rule]]\nmatch = '.*'\n[[rule]]\nmatch = '.*'\nvhost = 'other'")
	for _, name := range awkwardNames {
		text := newBatch(file, (*queued(t, file, began(journal.Stalled, name, 0)))["n"]).Summary
		lines := strings.Split(text, "\n")
		if len(text) > maxSummary || len(lines) != 3 || strings.ContainsAny(text, markup+"\x1b\u202e") {
			t.Fatalf("%q gave:\n%s", name, text)
		}
		out, err := exec.Command(lab.Need(t, "bash", "bash"), "-c", `protect() { printf '%s\0' "$@"; }; `+lines[2]).Output()
		lab.Must(t, err)
		want := []string{"check", "--rules", file.Dir + "/rules.toml", "--broker", "main", "--vhost", "/", name, ""}
		if name[0] == '-' {
			want = slices.Insert(want, 7, "--")
		}
		if got := strings.Split(string(out), "\x00"); !slices.Equal(got, want) {
			t.Errorf("%s\nran %q", lines[2], got)
		}
	}
}

func TestTheUsualCommandIsShort(t *testing.T) {
	file := load(t, "[notify.n]\ncommand = 'x'\n[[rule]]\nmatch = '.*'")
	file.Dir = "/etc/protect"
	if text := newBatch(file, (*queued(t, file, began(journal.Stalled, "SURF_A.1", 0)))["n"]).Summary; !strings.HasSuffix(text, "\nprotect check SURF_A.1") {
		t.Error(text)
	}
}

func TestTheSummaryIsShortAndTheEventsAreAll(t *testing.T) {
	file := load(t, "[notify.n]\ncommand = 'x'")
	for _, name := range awkwardNames {
		var fresh []journal.Notice
		for i := range 500 {
			n := began(journal.Lagging, fmt.Sprint(name, i), 0)
			n.Reason = strings.Repeat(name, i)
			fresh = append(fresh, n)
		}
		var o Outbox
		o.Add(file.Notifiers, append(fresh, began(journal.NotHelping, name, 0)), nil, noon, noon)
		b := newBatch(file, o["n"])
		if len(b.Summary) > maxSummary || !utf8.ValidString(b.Summary) || len(b.Events) != 501 || b.Counts[journal.Lagging] != 500 {
			t.Errorf("%d events, %v, %d bytes:\n%s", len(b.Events), b.Counts, len(b.Summary), b.Summary)
		}
		if worst := b.Events[0]; worst.Event != journal.NotHelping || worst.Queue != name || worst.Output != "" {
			t.Errorf("the first event is %+v", worst)
		}
	}
}

package report

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"protect/protect/journal"
	"protect/protect/testkit/lab"
)

var start = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

// readBack writes "MINUTE EVENT[:CAUSE] QUEUE[+SHARED] [SERVER or OF] [REASON]; …" to a log, and reads it.
func readBack(t *testing.T, log string, visit func(journal.Event)) {
	var events []journal.Event
	for line := range strings.SplitSeq(log, ";") {
		fields := append(strings.Fields(line), "")
		minute, _ := strconv.Atoi(fields[0])
		kind, cause, _ := strings.Cut(fields[1], ":")
		queues := strings.Split(fields[2], "+")
		events = append(events, journal.Event{
			Time: start.Add(time.Duration(minute) * time.Minute), Event: journal.Kind(kind), Cause: journal.Cause(cause),
			Broker: "b", Queue: queues[0], Shared: queues[1:],
			Server: fields[3], Of: journal.Kind(fields[3]), Reason: strings.TrimSpace(strings.Join(fields[4:], " ")),
		})
	}
	path := filepath.Join(t.TempDir(), "log")
	lab.Must(t, journal.Append(path, events))
	_, err := journal.Read(path, visit)
	lab.Must(t, err)
}

// play reports on minutes 0 to 100. A row is NAME INCIDENTS/OPEN RESTARTS=HELPED+NOT+FAILED MEDIAN WORST.
func play(t *testing.T, log string) string {
	tally := New(start, time.UTC)
	readBack(t, log, tally.Add)
	report := tally.Report(start.Add(100 * time.Minute))
	var rows []string
	for _, r := range slices.Concat(report.Queues, report.Servers) {
		row := fmt.Sprintf("%s%s %d/%d %d=%d+%d+%d", r.Queue, r.Server, r.Incidents, r.Open, r.Restarts, r.Helped, r.NotHelped, r.Failed)
		if r.Median != nil {
			row += fmt.Sprintf(" %ds %ds", *r.Median, *r.Worst)
		}
		rows = append(rows, row)
	}
	return strings.Join(rows, "; ")
}

func TestARestartHelpsOnlyIfTheQueueStaysHealthy(t *testing.T) {
	const hang, cured = "0 stalled:no_progress q; 0 restart:no_progress q A; ", "1 resolved:recovered q stalled; "
	for _, c := range [][3]string{
		{"it stays healthy", hang + cured + "2 backlog q; 3 resolved:recovered q backlog", "1=1+0+0"},
		{"it hangs again after 29 minutes", hang + cured + "30 stalled:no_progress q", "1=0+1+0"},
		{"it hangs again after 30 minutes", hang + cured + "31 stalled:no_progress q", "1=1+0+0"},
		{"it is too early to say", hang + "71 resolved:recovered q stalled", "1=0+0+0"},
		{"it is just late enough", hang + "70 resolved:recovered q stalled", "1=1+0+0"},
		{"only the last of two", hang + cured + "4 stalled:no_progress q; 4 restart:no_progress q A; 5 resolved:recovered q stalled", "2=1+1+0"},
		{"a line written twice", hang + cured + "1 resolved:recovered q stalled", "1=1+0+0"},
		{"the queue is deleted meanwhile", hang + cured + "9 missing q", "1=0+0+0"},
		{"a person restarts it meanwhile", hang + cured + "9 restart:by_hand q A", "2=0+0+0"},
		{"a person restarts it later", hang + cured + "40 restart:by_hand q A", "2=1+0+0"},
		{"by hand with nothing wrong, and one server fails", "0 restart_failed:script_failed q B; 0 restart:by_hand q A; " +
			"50 stalled:no_progress q; 50 restart:no_progress q A", "2=0+0+0"},
		{"the next try reached no server", hang + "2 restart_failed:unreachable q A; 3 resolved:recovered q stalled", "2=1+0+1"},
		{"the script was still at work", hang + "2 restart_failed:still_running q A; 3 resolved:recovered q stalled", "2=1+0+1"},
		{"the next try ran and failed", hang + "2 restart_failed:script_failed q A; 3 resolved:recovered q stalled", "2=0+1+1"},
		{"its rule went away", hang + "1 resolved:unwatched q stalled", "1=0+0+0"},
		{"the reason is not read", hang + "1 resolved:recovered q stalled the queue is gone", "1=1+0+0"},
		{"a restart before the upgrade", "0 stalled q; 0 restart q A; " + cured + "5 stalled:no_progress q", "1=1+0+0"},
	} {
		if got := strings.Fields(play(t, c[1]))[2]; strings.TrimSuffix(got, ";") != c[2] {
			t.Errorf("%s: got %s, want %s", c[0], got, c[2])
		}
	}
}

func TestLinesOfTheFirstRelease(t *testing.T) {
	for _, c := range [][3]string{
		{"the second round helps", "0 stalled q; 0 restart q A; 0 restart q B; 2 restart q A; 2 not_helping q; 3 resolved q stalled; 3 resolved q not_helping",
			"q 1/0 2=1+1+0 180s 180s; A 1/0 2=1+1+0 180s 180s; B 1/0 1=0+1+0 180s 180s"},
		{"a dead server gets no credit", "0 stalled q; 0 restart_failed q A; 0 restart q B; 1 resolved q stalled",
			"q 1/0 1=1+0+0 60s 60s; A 1/0 1=0+0+1 60s 60s; B 1/0 1=1+0+0 60s 60s"},
		{"the last round is not judged yet", "0 stalled q; 0 restart_failed q A; 2 restart q A", "q 1/1 2=0+0+1; A 1/1 2=0+0+1"},
		{"one program, two queues", "0 stalled p; 0 stalled q; 0 restart p+q A; 1 resolved p stalled; 2 restart q A; 3 resolved q stalled",
			"q 1/0 2=1+1+0 180s 180s; p 1/0 1=1+0+0 60s 60s; A 2/0 2=2+0+0 120s 180s"},
		{"a trial", "0 stalled q; 0 would_restart q A; 2 would_restart q A; 3 resolved q stalled", "q 1/0 0=0+0+0 180s 180s; A 1/0 0=0+0+0 180s 180s"},
		{"by hand with nothing wrong", "0 restart q A by hand; 5 stalled q; 6 resolved q stalled", "q 1/0 1=0+0+0 60s 60s; A 0/0 1=0+0+0"},
		{"by hand during a stall", "0 stalled q; 1 restart q A by hand; 2 resolved q stalled", "q 1/0 1=1+0+0 120s 120s; A 1/0 1=1+0+0 120s 120s"},
		{"another finding's end is no recovery", "0 stalled q; 0 silent q; 0 restart q A; 1 resolved q silent", "q 2/1 1=0+0+0 60s 60s; A 1/1 1=0+0+0"},
		{"a rule that is deleted is no recovery", "0 stalled q; 0 restart q A; 1 resolved q stalled after 1m: no rule watches the queue now", "q 1/0 1=0+0+0; A 1/0 1=0+0+0"},
		{"nor is a queue that is", "0 stalled q; 0 restart q A; 1 resolved q stalled the queue is gone; 1 missing q; " +
			"99 resolved q missing the queue has been gone for a day and is no longer expected", "q 2/0 1=0+0+0; A 1/0 1=0+0+0"},
		{"nor is an edit", "0 silent q; 5 resolved q silent the rule has changed", "q 1/0 0=0+0+0"},
		{"began before the period", "-5 stalled q; -5 restart q A; 1 restart q A; 2 resolved q stalled", "q 0/0 1=1+0+0; A 0/0 1=1+0+0"},
		{"the start was rotated away", "1 restart q A; 2 resolved q stalled", "q 0/0 1=1+0+0; A 0/0 1=1+0+0"},
		{"the end was lost", "0 stalled q; 0 restart q A; 9 stalled q; 10 resolved q stalled", "q 2/0 1=0+0+0 60s 60s; A 1/0 1=0+0+0"},
		{"no incidents", "0 backlog q; 1 unknown q; 2 resolved q unknown; 3 sent q; 4 paused q; 99 unknown p", ""},
		{"lasting unknown", "0 unknown q; 5 resolved q unknown; 90 unknown q", "q 2/1 0=0+0+0 300s 300s"},
		{"ranking and median", "0 missing a; 0 silent z; 1 resolved z silent; 2 silent z; 12 resolved z silent; 20 lagging z; 22 resolved z lagging",
			"z 3/0 0=0+0+0 120s 600s; a 1/1 0=0+0+0"},
	} {
		if got := play(t, c[1]); got != c[2] {
			t.Errorf("%s:\n got %s\nwant %s", c[0], got, c[2])
		}
	}
}

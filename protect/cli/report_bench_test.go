//go:build linux

package cli

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"protect/protect/journal"
	"protect/protect/testkit/lab"
	"protect/protect/tools/report"
)

// BenchmarkReport runs the binary on a million lines about 5,000 queues. The peer is the
// jq pipeline an operator would write, which only counts stalls.
func BenchmarkReport(b *testing.B) {
	const incidents = 200_000
	binary, dir := lab.Build(b), b.TempDir()
	rules, log := lab.Write(b, filepath.Join(dir, "rules.toml"), "", 0o644), filepath.Join(dir, "rules.log")
	random, start := rand.New(rand.NewPCG(1, 2)), time.Now().Add(-6*24*time.Hour).Truncate(time.Second)
	var events []journal.Event
	for i := range incidents {
		n, at := random.IntN(5000), start.Add(time.Duration(i)*2*time.Second)
		e := journal.Event{Time: at, Broker: "main", Vhost: "/", Queue: fmt.Sprintf("AGME_PQC_E.0001.%04d.R001_001", n), Messages: new(int64(n))}
		line := func(kind, of journal.Kind, server, reason string) journal.Event {
			e.Event, e.Of, e.Server, e.Reason = kind, of, server, reason
			return e
		}
		events = append(events, line(journal.Backlog, "", "", "132 messages are waiting"),
			line(journal.Stalled, "", "", "132 messages and no progress for 2m"),
			line(journal.Restart, "", fmt.Sprint("DPC", n%18), "./E.0001.0007.R001.sh restart"),
			line(journal.Restart, "", fmt.Sprint("DPC", (n+1)%18), "./E.0001.0007.R001.sh restart"))
		e.Seconds = 60 + random.Int64N(900)
		if events = append(events, line(journal.Resolved, journal.Stalled, "", "the consumer works again")); len(events) == 5000 {
			lab.Must(b, journal.Append(log, events))
			events = events[:0]
		}
	}
	b.Run("protect", func(b *testing.B) {
		for b.Loop() {
			cmd := exec.Command(binary, "report", "--json", "--rules", rules)
			out, err := cmd.Output()
			lab.Must(b, err)
			var result report.Report
			if lab.Must(b, json.Unmarshal(out, &result)); result.Total.Helped != incidents {
				b.Fatalf("total: %+v", result.Total)
			}
			b.ReportMetric(float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1024, "peak-MB")
			b.ReportMetric((cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(), "cpu-s")
		}
	})
	b.Run("jq", func(b *testing.B) {
		const pipeline = `"$0" -r 'select(.event == "stalled") | .queue' "$1" | sort | uniq -c | sort -rn | awk '{n += $1} END {print n}'`
		for b.Loop() {
			out, err := exec.Command("sh", "-c", pipeline, lab.Need(b, "jq", "jq"), log).Output()
			if lab.Must(b, err); strings.TrimSpace(string(out)) != strconv.Itoa(incidents) {
				b.Fatalf("jq counted %s", out)
			}
		}
	})
}

//go:build linux

package station

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"protect/protect/testkit/lab"
)

// observation is 4 kB of XML in GBK, with an element about every 60 bytes.
func observation(n int) string {
	const row = "  <Element code=\"TEM\" name=\"\xc6\xf8\xce\xc2\" qc=\"0\">21.5</Element>\r\n"
	return "<?xml version=\"1.0\" encoding=\"GBK\"?>\r\n" + fmt.Sprintf("<Observation n=\"%d\">\r\n%s</Observation>\r\n", n, strings.Repeat(row, 4000/len(row)))
}

func (s *station) observe(n int) {
	lab.Must(s, os.WriteFile(filepath.Join(s.Inbox, named(fmt.Sprintf("%06d.xml", n))), []byte(observation(n)), 0o644))
}

// sendUnchecked is the ceiling: a read, two renames and a confirmed message for each file, with
// no checks, checksum, index or log. It returns the seconds taken.
func (s *station) sendUnchecked() float64 {
	start, folders := time.Now(), archive{judge: judge{Sender: s.Sender}}
	lab.Must(s, folders.makeFolders())
	link, err := dial(s.Context(), s.Sender, false, func(l *link) error { return l.Confirm(false) })
	lab.Must(s, err)
	defer link.close()
	move := func(name string, from, to folder) {
		lab.Must(s, os.Rename(folders.path(spot{from, name}), folders.path(spot{to, name})))
	}
	names := s.names(inbox)
	confirms := make([]*amqp.DeferredConfirmation, len(names))
	for i := range len(names) + maxFlights {
		if i < len(names) {
			data, err := os.ReadFile(folders.path(spot{inbox, names[i]}))
			lab.Must(s, err)
			move(names[i], inbox, sending)
			key, message := encode(s.Sender, &file{name: names[i], data: data, code: "A"}, start)
			confirms[i], err = link.PublishWithDeferredConfirm(s.Exchange, key, true, false, message)
			lab.Must(s, err)
		}
		if oldest := i - maxFlights; oldest >= 0 && confirms[oldest].Wait() {
			move(names[oldest], sending, sendback)
		}
	}
	return time.Since(start).Seconds()
}

// BenchmarkBacklog sends 10,000 files, beside sendUnchecked and two shell loops over 300: one
// that also encodes and archives each file, and a bare one that only publishes.
func BenchmarkBacklog(b *testing.B) {
	const files, loopFiles = 10_000, 300
	lab.Need(b, "amqp-publish", "amqp-tools")
	broker, binary := lab.StartRabbit(b), lab.Build(b)
	var ours, loops, bare, ceiling, cpu float64
	for b.Loop() {
		s, peer, unchecked := newStation(b, broker), newStation(b, broker), newStation(b, broker)
		for n := range files {
			unchecked.observe(n)
			if s.observe(n); n < loopFiles {
				peer.observe(n)
			}
		}
		syscall.Sync() // or whoever runs first pays for writing the files out
		loop := func(body string) float64 {
			return timed(b, peer.command("sh", "-ec", `mkdir -p sendback; for f in inbox/*; do `+body+`; done`, peer.URL+"/"+peer.vhost)) / loopFiles
		}
		bare += loop(`amqp-publish -u "$0" -e X -r A -p <"$f"`)
		loops += loop(`base64 -w0 "$f" | amqp-publish -u "$0" -e X -r A -p; mv "$f" sendback`)
		sender := s.command(binary, "send")
		ours += timed(b, sender) / files
		cpu += (sender.ProcessState.UserTime() + sender.ProcessState.SystemTime()).Seconds() / files
		s.holds(Counts{Sent: files})
		equal(b, s.depth("Q"), files)
		ceiling += unchecked.sendUnchecked() / files
		equal(b, unchecked.depth("Q"), files)
	}
	b.ReportMetric(float64(b.N)/ceiling, "unchecked-files/s")
	b.ReportMetric(float64(b.N)/ours, "files/s")
	b.ReportMetric(float64(b.N)/loops, "loop-files/s")
	b.ReportMetric(cpu*1e6/float64(b.N), "cpu-µs/file")
	b.ReportMetric(float64(b.N)/bare, "bare-loop-files/s")
	b.ReportMetric(loops/ours, "times-loop")
	b.ReportMetric(bare/ours, "times-bare-loop")
}

// BenchmarkLatency times each file from before it is created until a consumer has it.
func BenchmarkLatency(b *testing.B) {
	s := newStation(b, lab.StartRabbit(b))
	deliveries, err := s.channel.Consume("Q", "", true, false, false, false, nil)
	lab.Must(b, err)
	lab.Must(b, s.command(lab.Build(b), "send", "--watch").Start())
	s.observe(0)
	<-deliveries
	var took []float64
	for b.Loop() {
		for range 1000 {
			time.Sleep(10 * time.Millisecond)
			start := time.Now()
			s.observe(len(took) + 1)
			<-deliveries
			took = append(took, time.Since(start).Seconds()*1000)
		}
	}
	slices.Sort(took)
	b.ReportMetric(took[len(took)/2], "median-ms")
	b.ReportMetric(took[len(took)*99/100], "p99-ms")
}

// BenchmarkMemory is the peak of a watcher that finds 100,000 files waiting and sends them.
func BenchmarkMemory(b *testing.B) {
	const files = 100_000
	broker, binary := lab.StartRabbit(b), lab.Build(b)
	for b.Loop() {
		s := newStation(b, broker)
		for n := range files {
			s.observe(n)
		}
		sender := s.command(binary, "send", "--watch")
		lab.Must(b, sender.Start())
		lab.Eventually(b, 20*time.Minute, "the files", func() bool { return s.depth("Q") >= files })
		s.waitForSent(files)
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", sender.Process.Pid))
		lab.Must(b, err)
		var kB float64
		_, peak, _ := strings.Cut(string(status), "VmHWM:")
		_, err = fmt.Sscan(peak, &kB)
		lab.Must(b, err)
		b.ReportMetric(kB*1024/1e6, "peak-MB")
	}
}

// BenchmarkDuplicate looks up a file that is new, which is the slower case.
func BenchmarkDuplicate(b *testing.B) {
	for _, sent := range []int{1000, 1_000_000} {
		b.Run(fmt.Sprint("after-", sent), func(b *testing.B) {
			x := filledIndex(b, b.TempDir(), sent)
			for n := sent; b.Loop(); n++ {
				if x.isLatest(fmt.Sprint(n), numbered(n)) {
					b.Fatal("a new file is known")
				}
			}
		})
	}
}

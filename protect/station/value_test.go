//go:build unix

package station

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"protect/protect/testkit/lab"
)

// begin writes the start of a file an hour ago, and returns the function that writes the rest.
func (s *station) begin(name, start, rest string) (finish func()) {
	writer, err := os.Create(s.Inbox + "/" + named(name))
	lab.Must(s, err)
	_, err = writer.WriteString(start)
	lab.Must(s, err)
	s.age(writer.Name(), time.Hour)
	s.dropped[named(name)] = start + rest
	return func() {
		_, err := writer.WriteString(rest)
		lab.Must(s, err)
		lab.Must(s, writer.Close())
	}
}

// arrivals empties a queue, and returns the end of each name with its content.
func (s *station) arrivals(queue string) (all []string) {
	for _, d := range s.messages(queue) {
		name, data, err := decode(s.Sender, &d)
		lab.Must(s, err)
		all = append(all, strings.TrimPrefix(name, named(""))+" "+string(data))
	}
	return all
}

func (w world) openFile(t *testing.T) {
	s := newStation(t, w.Rabbit)
	writers := []func(){s.begin("A.txt", "rain 12", "7.5"), s.begin("B.xml", "<b/>", "\n"), s.begin("C.xml", "<c>", "</c>")}
	closed := lab.Write(t, s.Inbox+"/"+named("D.txt"), "just now", 0o644)
	s.dropped[named("D.txt")] = "just now"
	reader, err := os.Open(closed)
	lab.Must(t, err)
	defer reader.Close()
	s.send()
	s.holds(Counts{Waiting: 3, Sent: 1})
	equal(t, s.verdicts()[named("A.txt")], "wait: a program has it open for writing")
	s.background(Job.Send)
	for _, finish := range writers {
		finish()
	}
	s.waitForSent(4)
	equal(t, s.depth("Q"), 4)
	s.nothingLost("Q")
}

// The sender may not ask whether root's files are open, so it sends a part and later the whole.
func (w world) unseenWriter(t *testing.T) {
	if os.Getuid() != 0 {
		lab.Skip(t, "running as another user needs root")
	}
	s := newStation(t, w.Rabbit)
	for _, dir := range []string{s.Inbox, s.dir, filepath.Dir(s.dir), filepath.Dir(filepath.Dir(w.binary))} {
		lab.Must(t, os.Chmod(dir, 0o777))
	}
	send := func() {
		cmd := s.command(w.binary, "send")
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		timed(t, cmd)
	}
	writers := []func(){s.begin("A.txt", "rain 12", "7.5"), s.begin("B.xml", "<b/>", "\n"), s.begin("C.xml", "<c>", "</c>")}
	s.drop(named("D.txt"), "wind 3")
	send()
	s.holds(Counts{Sent: 3, Rejected: 1})
	for _, finish := range writers {
		finish()
	}
	lab.Write(t, s.dir+"/sendback/"+named("D.txt"), "wind 40", 0o644)
	lab.Eventually(t, patience, "the whole files", func() bool { send(); return len(s.logged(Sent)) == 5 })
	send()
	equal(t, len(s.logged(Skipped)), 1)
	equal(t, s.depth("Q"), 5)
	got := s.receive()
	equal(t, got[named("A.txt")]+got[named("B.xml")]+got[named("C.xml")]+got[named("D.txt")], "rain 127.5<b/><c></c>wind 3")
}

func TestWatcherLetsAScriptAppend(t *testing.T) {
	s := newStation(t, nil)
	path := lab.Write(t, s.Inbox+"/"+named("A.txt"), "line 1\n", 0o644)
	info, err := os.Stat(path)
	lab.Must(t, err)
	watcher := judge{Sender: s.Sender, watching: true}
	for quiet, want := range map[time.Duration]folder{appendGap / 2: "", appendGap: sending} {
		_, v, err := watcher.examine(spot{inbox, info.Name()}, info.ModTime().Add(quiet))
		lab.Must(t, err)
		equal(t, v.to, want)
	}
}

func (w world) orderAfterOutage(t *testing.T) {
	s := newStation(t, w.Rabbit)
	s.configure(newProxy(t, "").address)
	written := time.Now().Add(-time.Hour)
	drop := func(name, text string, after time.Duration) {
		s.drop(named(name), text)
		lab.Must(t, os.Chtimes(s.Inbox+"/"+named(name), time.Time{}, written.Add(after)))
	}
	drop("Z.txt", "first", -time.Second)
	for _, name := range []string{"A-CCB.txt", "A.txt", "A-CCA.txt"} { // within one tick of the clock
		drop(name, "x", 0)
	}
	for i, text := range []string{"1", "2", "2", "1"} { // each restored with an older time
		drop("B.txt", text, time.Minute-time.Duration(i)*time.Second)
		wantError(t, s.Send(t.Context()), "cannot use")
	}
	s.bind("copy", "A", nil)
	s.configure(w.AMQP)
	s.send()
	equal(t, s.arrivals("copy"), []string{"Z.txt first", "A.txt x", "A-CCA.txt x", "A-CCB.txt x", "B.txt 1", "B.txt 2", "B.txt 1"})
	got := s.receive()
	equal(t, got[named("B.txt")]+got[named("B~d4735e3a.txt")], "12")

	drop("B.txt", "3", -time.Hour)
	s.send()
	lab.Must(t, s.Resend(t.Context(), "*_B.txt"))
	equal(t, s.receive()[named("B.txt")], "3")
}

// The original is refused for its size, and its correction would fit.
func (w world) orderAfterRefusal(t *testing.T) {
	s := newStation(t, w.Rabbit)
	s.bind("small", "B", amqp.Table{"x-max-length-bytes": 10, "x-overflow": "reject-publish"})
	s.drop(named("0_OTHER.txt"), "a long original")
	s.drop(named("0_OTHER-CCA.txt"), "1")
	s.drop(named("1_OTHER.txt"), "2")
	wantError(t, s.Send(t.Context()), "the broker refused it")
	equal(t, s.arrivals("small"), []string{"1_OTHER.txt 2"})
	status, err := s.Status(t.Context())
	lab.Must(t, err)
	equal(t, status.LastSent.File, named("1_OTHER.txt"))
	equal(t, []string{status.Files[0].Reason, status.Files[1].Reason},
		[]string{"the broker refused it, as it does when a queue is full", "it must follow " + named("0_OTHER.txt")})

	lab.Must(t, s.channel.QueueUnbind("small", "B", "X", nil))
	s.bind("large", "B", nil)
	s.send()
	equal(t, s.arrivals("large"), []string{"0_OTHER.txt a long original", "0_OTHER-CCA.txt 1"})
}

func TestCorrectionThatIsHeardOfFirstGoesLast(t *testing.T) {
	s := newStation(t, nil)
	want := []string{named("A.xml"), named("A-CCA.xml"), named("A-CCC.xml")}
	for _, name := range want {
		s.drop(name, "<a/>")
	}
	watcher := newSender(t.Context(), s.Job)
	defer watcher.close()
	lab.Must(t, watcher.open())
	watcher.take(spot{inbox, want[2]})
	var got []string
	for _, w := range watcher.line.all() {
		got = append(got, w.Stored)
	}
	equal(t, got, want)
}

//go:build unix

package station

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"protect/protect/journal"
	"protect/protect/testkit/lab"
)

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return string(data)
}

func (w world) message(t *testing.T) {
	const name = "Z_SURF_I_58342_20181121040000_O_AWS_FTM-CCA.txt"
	s := newStation(t, w.Rabbit)
	s.drop(name, "hello")
	s.send()
	d := s.messages("Q")[0]
	equal(t, time.Since(time.UnixMilli(d.Headers["Landed"].(int64))) < patience, true) // though it was written an hour ago
	delete(d.Headers, "Landed")
	equal(t, d.Headers, amqp.Table{
		"TYPE": "A", "IIIII": "58342", "CCCC": "BEGY", "Sender": "57816", "Role": "main", "OTime": "20181121040000",
		"SendTime": d.Timestamp.UTC().Format("20060102150405"), "FileName": name, "BBB": "CCA", "Length": int64(5),
		"SHA256": fmt.Sprintf("%x", sha256.Sum256([]byte("hello"))),
	})
	equal(t, string(d.Body), "aGVsbG8=")
	equal(t, d.DeliveryMode, amqp.Persistent)
	equal(t, s.logged(Sent)[0].Time.Format("-07:00"), "+08:00")

	s.configure(w.AMQP, `role = "backup"`, `encoding = "raw"`, `routing_key = "${centre}.${type}"`, `headers = { Sender = "x", Via = "${station}/${role}" }`)
	s.bind("backup", "BCLZ.A2", nil)
	s.drop("Z_AGME_C_BCLZ_20181011003900_O_GRASS.TXT", "hello")
	s.send()
	d = s.messages("backup")[0]
	equal(t, fmt.Sprintln(string(d.Body), d.Headers["TYPE"], d.Headers["CCCC"], d.Headers["Sender"], d.Headers["Via"]), "hello A2 BCLZ x 57816/backup\n")
}

func (w world) duplicates(t *testing.T) {
	s := newStation(t, w.Rabbit)
	for _, text := range []string{"<a/>", "<a/>", "<b/>", "<b/>", "<a/>", "<a/>", "<a/>"} {
		s.drop(named("MAT.xml"), text)
		s.send()
	}
	s.drop(named("MAT-CCA.xml"), "<a/>")
	s.send()
	s.holds(Counts{Sent: 4, Duplicate: 4})
	equal(t, slices.Sorted(maps.Values(contents(t, sendback.of(s.Sender)))), []string{"<a/>", "<a/>", "<a/>", "<b/>"})
	var sent []string
	for _, d := range s.messages("Q") {
		name, data, err := decode(s.Sender, &d)
		lab.Must(t, err)
		sent = append(sent, strings.TrimPrefix(name, named(""))+string(data))
	}
	equal(t, sent, []string{"MAT.xml<a/>", "MAT.xml<b/>", "MAT.xml<a/>", "MAT-CCA.xml<a/>"})

	// As after a crash between the confirm and the move.
	lab.Must(t, os.Rename(s.dir+"/sendback/"+named("MAT.xml"), s.dir+"/sending/"+named("MAT.xml")))
	s.send()
	s.holds(Counts{Sent: 4, Duplicate: 4})
	equal(t, s.depth("Q"), 0)
}

func (w world) resend(t *testing.T) {
	s := newStation(t, w.Rabbit)
	s.background(Job.Send)
	s.dropMany(12)
	s.waitForSent(12)
	first := s.messages("Q")
	out, err := s.command(w.binary, "send", "--resend", "*_o_00001?.XML").CombinedOutput()
	lab.Must(t, err)
	equal(t, string(out), "s: 2 resent\n")
	for _, again := range s.messages("Q") {
		equal(t, slices.ContainsFunc(first, func(d amqp.Delivery) bool {
			return d.MessageId == again.MessageId && d.Headers["FileName"] == again.Headers["FileName"]
		}), true)
	}
	equal(t, len(s.logged(Resent)), 2)
	s.holds(Counts{Sent: 12})
}

func (w world) keep(t *testing.T) {
	s := newStation(t, w.Rabbit, `keep = "30m"`)
	s.age(lab.Write(t, s.dir+"/sendback/from-the-old-client", "x", 0o644), time.Hour)
	s.drop(named("MAT.xml"), "<a/>")
	s.drop("bad", "x")
	s.send()
	reviewIn := func(wait time.Duration) {
		r := newSender(t.Context(), s.Job)
		lab.Must(t, r.open())
		defer r.close()
		r.review(time.Now().Add(wait))
		lab.Must(t, r.finish())
	}
	reviewIn(20 * time.Minute) // the file is an hour old, but keep counts from when it was sent
	equal(t, s.names(sendback), []string{named("MAT.xml")})
	reviewIn(72 * time.Hour)
	s.holds(Counts{Rejected: 1})
	equal(t, len(s.logged(Pruned)), 2)
	equal(t, s.names(private), []string{"archive.lock", "index", "latest", "notes.json", "pruned"})

	s.drop(named("MAT.xml"), "<a/>")
	s.send()
	s.holds(Counts{Rejected: 1, Duplicate: 1})
}

func (w world) cleanStop(t *testing.T) {
	s := newStation(t, w.Rabbit)
	s.dropMany(1000)
	for _, signal := range []os.Signal{syscall.SIGTERM, os.Interrupt} {
		s.dropMany(1)
		sender, before := s.command(w.binary, "send", "--watch"), len(s.names(sendback))
		lab.Must(t, sender.Start())
		s.waitForSent(before + 1)
		lab.Must(t, sender.Process.Signal(signal))
		lab.Must(t, sender.Wait())
		if len(s.logged(SendFailed)) == 0 { // a very slow broker may miss the grace time
			equal(t, s.depth("Q"), len(s.names(sendback)))
		}
	}
	s.send()
	s.nothingLost("Q")
}

// The rewrite shows in neither size nor time, as can happen within one tick of the clock.
func (w world) rewrittenInFlight(t *testing.T) {
	s := newStation(t, w.Rabbit)
	s.drop(named("MAT.xml"), "<a/>")
	s.Tell = func(e journal.Event) {
		if e.Event == Sent {
			s.age(lab.Write(t, s.dir+"/sending/"+e.File, "<b/>", 0o644), 2*time.Hour)
		}
	}
	s.send()
	s.Tell = nil
	s.send()
	s.holds(Counts{Sent: 1})
	sent := s.messages("Q")
	equal(t, []string{string(sent[0].Body), string(sent[1].Body)}, []string{"PGEvPg==", "PGIvPg=="})
}

func (w world) twoSenders(t *testing.T) {
	s, other := newStation(t, w.Rabbit), newStation(t, w.Rabbit)
	s.background(Job.Send)
	s.dropMany(1)
	s.waitForSent(1)
	s.dropMany(200)
	own := other.Inbox
	other.Inbox = s.Inbox
	wantError(t, other.Send(t.Context()), "another sender is using the inbox")
	other.Inbox, other.Archive = own, s.Archive
	wantError(t, other.Send(t.Context()), "another sender is using the archive")
	s.waitForSent(201)
	equal(t, s.depth("Q"), 201)
	s.nothingLost("Q")
}

// The watcher is frozen while the kernel's event queue overflows, so later events are lost.
func (w world) flood(t *testing.T) {
	s := newStation(t, w.Rabbit)
	s.dropMany(50)
	sender := s.command(w.binary, "send", "--watch")
	lab.Must(t, sender.Start())
	s.waitForSent(50)
	lab.Must(t, sender.Process.Signal(syscall.SIGSTOP))
	capacity := 16384
	if text, err := os.ReadFile("/proc/sys/fs/inotify/max_queued_events"); err == nil {
		_, _ = fmt.Sscan(string(text), &capacity)
	}
	path := lab.Write(t, s.Inbox+"/0.tmp", "", 0o644)
	for i := range capacity {
		next := fmt.Sprintf("%s/%d.tmp", s.Inbox, i+1)
		lab.Must(t, os.Rename(path, next))
		path = next
	}
	s.dropMany(500)
	lab.Must(t, sender.Process.Signal(syscall.SIGCONT))
	s.waitForSent(550)
	s.nothingLost("Q")
}

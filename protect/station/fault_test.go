//go:build unix

package station

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"protect/protect/testkit/lab"
)

// killRepeatedly kills a command at random moments after it has made some progress.
func killRepeatedly(t *testing.T, prepare func() *exec.Cmd, progress func() int) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 12 {
		cmd, before := prepare(), progress()
		lab.Must(t, cmd.Start())
		lab.Eventually(t, patience, "progress", func() bool { return progress() > before })
		time.Sleep(time.Duration(random.IntN(50_000)) * time.Microsecond)
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
}

func (w world) killed(t *testing.T) {
	s := newStation(t, w.Rabbit)
	killRepeatedly(t, func() *exec.Cmd { s.dropMany(300); return s.command(w.binary, "send") }, func() int { return len(s.names(sendback)) })
	t.Logf("%d files were left waiting", len(s.names(inbox))+len(s.names(sending)))
	s.send()
	s.nothingLost("Q")
}

func (w world) brokerRestart(t *testing.T) {
	s := newStation(t, w.national)
	s.dropMany(3000)
	reached, killed := make(chan struct{}), make(chan struct{})
	s.Progress = func(done, _ int) {
		if done == 1500 && !isDone(killed) {
			close(reached)
			<-killed
		}
	}
	s.background(Job.Send)
	<-reached
	w.national.Kill()
	close(killed)
	s.waitForFailure("cannot use amqp://")
	w.national.Start()
	s.waitForSent(3000)
	s.channel = w.national.Channel("127.0.0.1", s.vhost)
	s.nothingLost("Q")
	equal(t, len(s.logged(Connected)) > 0, true)
}

func (w world) memoryAlarm(t *testing.T) {
	s := newStation(t, w.national, `timeout = "4s"`)
	s.dropMany(20)
	w.national.Ctl("set_vm_memory_high_watermark", "0.000001")
	lab.Eventually(t, patience, "the alarm", func() bool { return strings.Contains(string(w.national.API("GET", "nodes", "")), `"mem_alarm":true`) })
	const alarm = "s: the broker has an alarm and takes no messages: low on memory"
	equal(t, fmt.Sprint(s.Send(t.Context())), alarm)
	s.holds(Counts{Sending: 20})
	s.drop(named("0.bin"), noise(10<<20)) // more than the sockets hold, so the write itself blocks
	lab.Must(t, os.Rename(s.dir+"/inbox/"+named("0.bin"), s.dir+"/sending/"+named("0.bin")))
	s.age(s.dir+"/sending/"+named("0.bin"), 2*time.Hour)
	lab.Must(t, os.Remove(notesPath(s.Sender))) // so that the oldest goes first
	equal(t, fmt.Sprint(s.Send(t.Context())), alarm)
	s.background(Job.Send)
	w.national.Ctl("set_vm_memory_high_watermark", "0.4")
	s.waitForSent(21)
	s.nothingLost("Q")
}

func (w world) behindProxy(t *testing.T, limit int64, keys ...string) (*station, *proxy) {
	s, p := newStation(t, w.Rabbit), newProxy(t, w.AMQP)
	p.limit.Store(limit)
	s.configure(p.address, keys...)
	return s, p
}

func (w world) connectionCut(t *testing.T) {
	s, p := w.behindProxy(t, 30_000)
	s.dropMany(300)
	s.background(Job.Send)
	s.waitForSent(300)
	equal(t, p.faults.Load() >= 3, true)
	s.nothingLost("Q")
}

func (w world) connectionDropped(t *testing.T) {
	s, p := w.behindProxy(t, 30_000, `timeout = "4s"`)
	p.silent.Store(true)
	s.dropMany(100)
	s.drop(named("LAST.bin"), noise(10<<20))
	s.background(Job.Send)
	lab.Eventually(t, patience, "drops under small files and a blocked write", func() bool { return len(s.names(sendback)) == 100 && len(s.logged(SendFailed)) > 0 })
	p.limit.Store(0)
	s.waitForSent(101)
	s.nothingLost("Q")
}

func (w world) fileBreaksConnection(t *testing.T) {
	s, _ := w.behindProxy(t, 100_000)
	for _, name := range []string{"0.bin", "00.bin", "000.bin", "0000.bin", "000010.bin"} {
		s.drop(named(name), noise(2<<20))
	}
	s.drop(named("000015.bin"), noise(200_000))
	s.dropMany(30)
	wantError(t, s.Send(t.Context()), "the connection broke")
	s.holds(Counts{Sent: 30, Sending: 6})
}

// At this rate the transfer takes many times the timeout, and all of it fits the sockets' buffers.
func (w world) slowLink(t *testing.T) {
	s, p := w.behindProxy(t, 0, `timeout = "4s"`)
	p.rate.Store(2000)
	s.drop(named("A.bin"), noise(30_000))
	s.send()
	equal(t, s.depth("Q"), 1)
	s.nothingLost("Q")
}

// Every connection stands still in mid-transfer for longer than the broker first bears.
func (w world) haltingLink(t *testing.T) {
	s, p := w.behindProxy(t, 30_000, `timeout = "4s"`)
	p.halt.Store(int64(9 * time.Second))
	s.drop(named("A.bin"), noise(2<<20))
	s.send()
	s.nothingLost("Q")
}

func (w world) noConfirm(t *testing.T) {
	s, p := w.behindProxy(t, 0, `timeout = "4s"`)
	p.deaf.Store(true)
	s.drop(named("A.bin"), noise(1<<20))
	wantError(t, s.Send(t.Context()), "did not confirm in time")
	s.holds(Counts{Sending: 1})
}

func (w world) missingExchange(t *testing.T) {
	s := newStation(t, w.Rabbit)
	lab.Must(t, s.channel.ExchangeDelete("X", false, false))
	s.dropMany(20)
	wantError(t, s.Send(t.Context()), "no exchange 'X'")
	s.holds(Counts{Sending: 20})
	lab.Must(t, s.channel.ExchangeDeclare("X", "topic", true, false, false, false, nil))
	s.bind("Q", "A", nil)
	s.send()
	s.nothingLost("Q")
}

func (w world) noBinding(t *testing.T) {
	s := newStation(t, w.Rabbit)
	for i := range 2 * maxFlights {
		s.drop(named(strings.Repeat("0", i%7+1)+"_OTHER"+time.Duration(i).String()+".txt"), "x")
	}
	s.dropMany(20)
	wantError(t, s.Send(t.Context()), `and 511 more: no queue is bound to the exchange "X" for the routing key "B"`)
	s.holds(Counts{Sent: 20, Sending: 512})
	equal(t, len(s.logged(SendFailed)), 1)
	s.background(Job.Send)
	lab.Eventually(t, patience, "the watcher to fail too", func() bool { return len(s.logged(SendFailed)) == 2 })
	s.dropMany(1)
	s.waitForSent(21)
	s.bind("other", "B", nil)
	s.waitForSent(533)
	s.nothingLost("Q", "other")
}

func (w world) forbiddenKey(t *testing.T) {
	s := newStation(t, w.Rabbit)
	w.API("PUT", "topic-permissions/"+s.vhost+"/guest", `{"exchange":"X","write":"^A$","read":".*"}`)
	for _, first := range []string{"0", "00", "000", "0000", "000010"} {
		s.drop(named(first+"-_OTHER.txt"), "x")
	}
	s.dropMany(20)
	wantError(t, s.Send(t.Context()), "and 4 more: the broker said: ACCESS_REFUSED")
	s.holds(Counts{Sent: 20, Sending: 5})
}

func (w world) fullQueue(t *testing.T) {
	s := newStation(t, w.Rabbit)
	s.bind("small", "B", amqp.Table{"x-max-length": 1, "x-overflow": "reject-publish"})
	s.drop(named("0_OTHER1.txt"), "1")
	s.drop(named("0_OTHER2.txt"), "2")
	s.drop(named("MAT.txt"), "3")
	wantError(t, s.Send(t.Context()), "OTHER2.txt: the broker refused it")
	s.holds(Counts{Sent: 2, Sending: 1})
	s.bind("larger", "B", nil)
	lab.Must(t, s.channel.QueueUnbind("small", "B", "X", nil))
	s.send()
	s.nothingLost("Q", "small", "larger")
}

func (w world) wrongPassword(t *testing.T) {
	s := newStation(t, w.Rabbit, `password_file = "secret"`)
	lab.Write(t, s.dir+"/secret", "hunter2", 0o600)
	s.dropMany(5)
	out, err := s.command(w.binary, "send").CombinedOutput()
	wantError(t, err, "exit status 1")
	log, _ := os.ReadFile(s.Job.Log)
	for _, text := range []string{string(out), string(log)} {
		if !strings.Contains(text, "or its password") || strings.Contains(text, "hunter2") {
			t.Fatal(text)
		}
	}
	s.background(Job.Send)
	lab.Eventually(t, patience, "the watcher to fail too", func() bool { return len(s.logged(SendFailed)) == 2 })
	lab.Write(t, s.dir+"/secret", "guest\r\n", 0o600)
	s.waitForSent(5)
	s.nothingLost("Q")
}

func (w world) tooLarge(t *testing.T) {
	s := newStation(t, w.Rabbit)
	s.dropMany(40)
	s.drop(named("000010.bin"), noise(11<<20))
	s.drop(named("000020.bin"), noise(13<<20))
	s.send()
	equal(t, contents(t, rejected.of(s.Sender))[named("000020.bin")] == noise(13<<20), true)
	equal(t, s.logged(Rejected)[0].Reason, "as a message it has 18175320 bytes, and the broker takes at most 16777216")
	delete(s.dropped, named("000020.bin"))
	equal(t, s.depth("Q"), 41)
	s.nothingLost("Q")
}

// smallDisk mounts a file system at dir, and returns the function that fills it.
func smallDisk(t *testing.T, dir string) (fill func() (free func())) {
	lab.Must(t, os.MkdirAll(dir, 0o755))
	if out, err := exec.Command("mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", dir).CombinedOutput(); err != nil {
		lab.Skip(t, "mounting a small disk needs root: "+string(out))
	}
	t.Cleanup(func() { _ = exec.Command("umount", "-l", dir).Run() })
	return func() func() {
		wantError(t, os.WriteFile(dir+"/.filler", make([]byte, 2<<20), 0o644), "no space left")
		return func() { lab.Must(t, os.Remove(dir+"/.filler")) }
	}
}

func (w world) fullDisk(t *testing.T) {
	s := newStation(t, w.Rabbit)
	elsewhere := s.Inbox
	s.dir += "/disk"
	fill := smallDisk(t, s.dir)
	lab.Must(t, os.Mkdir(s.dir+"/inbox", 0o755))
	s.configure(w.AMQP)
	s.dropMany(50)
	free := fill()
	wantError(t, s.Send(t.Context()), "no space left")
	s.holds(Counts{Sent: 50})
	equal(t, s.depth("Q"), 50)
	free()
	for name, text := range s.dropped { // the index could not learn of them, so they go again
		lab.Must(t, os.Remove(s.dir+"/sendback/"+name))
		s.drop(name, text)
	}
	s.send()
	s.nothingLost("Q")

	s.Inbox = elsewhere
	wantError(t, s.Send(t.Context()), "is on another file system than the inbox")
}

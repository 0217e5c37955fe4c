//go:build unix

package station

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"protect/protect/testkit/lab"
)

func (s *station) publish(body string, headers amqp.Table) {
	lab.Must(s, s.channel.Confirm(false))
	confirm, err := s.channel.PublishWithDeferredConfirm("X", "A", true, false, amqp.Publishing{Body: []byte(body), Headers: headers})
	lab.Must(s, err)
	equal(s, confirm.Wait(), true)
}

func (s *station) receive() map[string]string {
	s.Helper()
	lab.Must(s, s.Receive(s.Context(), "Q", s.dir+"/out"))
	equal(s, s.depth("Q"), 0)
	return contents(s, s.dir+"/out")
}

func (w world) receiveRepeats(t *testing.T) {
	s := newStation(t, w.Rabbit, `encoding = "raw"`)
	name := named("MAT.txt")
	s.drop(name, "abcd")
	s.send()
	s.configure(w.AMQP) // the message itself says that it is raw
	s.publish("YWJjZA==", amqp.Table{"FileName": name})
	s.publish("bmV3\r\n", amqp.Table{"FileName": []byte(name), "Length": "3"})
	equal(t, s.receive(), map[string]string{name: "new", named("MAT~88d4266f.txt"): "abcd"})

	// A repeat is known after a decoder has taken the file, but one that was asked for is written.
	lab.Must(t, os.Remove(s.dir+"/out/"+name))
	s.publish("bmV3", amqp.Table{"FileName": name})
	equal(t, len(s.receive()), 1)
	lab.Must(t, s.Resend(t.Context(), "*"))
	lab.Must(t, s.Resend(t.Context(), "*"))
	equal(t, s.receive()[name], "abcd")
	equal(t, len(s.logged(Duplicate)), 3)
}

func (w world) receivePoison(t *testing.T) {
	s := newStation(t, w.Rabbit)
	poison := []amqp.Table{nil, {"FileName": "a", "Length": 7}, {"FileName": "a", "SHA256": "00"}}
	for _, name := range []string{
		"../escape", s.dir + "/escape", `..\escape`, "C:escape", "..", ".", "", ".protect", "Error", "a\x00b", "a\nb",
		"NUL", "com1.txt", "a.", "a ", "\xff", strings.Repeat("n", 5000),
	} {
		poison = append(poison, amqp.Table{"FileName": name})
	}
	for _, headers := range poison {
		s.publish("eA==", headers)
	}
	s.publish("not base64", amqp.Table{"FileName": "a"})
	lab.Must(t, os.MkdirAll(s.dir+"/out/folder", 0o755))
	lab.Must(t, os.Symlink("../escape", s.dir+"/out/link"))
	for _, name := range []string{"folder", "link", "气温 1.txt"} {
		s.publish("eA==", amqp.Table{"FileName": name})
	}
	lab.Must(t, s.Receive(t.Context(), "Q", s.dir+"/out"))
	lab.Must(t, os.Remove(s.dir+"/out/link"))
	equal(t, s.receive(), map[string]string{"folder~2d711642": "x", "link~2d711642": "x", "气温 1.txt": "x"})
	equal(t, slices.Sorted(maps.Keys(contents(t, s.dir))), []string{"rules.log", "rules.toml"})

	bodies := map[string]int{}
	for _, text := range contents(t, s.dir+"/out/error") {
		var kept struct{ Body []byte }
		lab.Must(t, json.Unmarshal([]byte(text), &kept))
		bodies[string(kept.Body)]++
	}
	equal(t, bodies, map[string]int{"eA==": len(poison), "not base64": 1})
}

func (w world) receiveKilled(t *testing.T) {
	s := newStation(t, w.Rabbit)
	killRepeatedly(t, func() *exec.Cmd {
		s.dropMany(25)
		s.send()
		return s.command(w.binary, "receive", "s", "--queue", "Q", "--into", "out", "--watch")
	}, func() int { names, _ := list(s.dir + "/out"); return len(names) })
	lab.Eventually(t, patience, "every file", func() bool {
		lab.Must(t, s.Receive(t.Context(), "Q", s.dir+"/out"))
		return len(contents(t, s.dir+"/out")) >= len(s.dropped)
	})
	equal(t, contents(t, s.dir+"/out"), s.dropped)
}

// The queue drops a message that comes back more than twice, as RabbitMQ 4 does after 20 times.
func (w world) receiveFullDisk(t *testing.T) {
	s := newStation(t, w.Rabbit)
	_, err := s.channel.QueueDelete("Q", false, false, false)
	lab.Must(t, err)
	s.bind("Q", "A", amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 2})
	out := s.dir + "/out"
	free := smallDisk(t, out)()
	s.drop(named("LARGE.bin"), noise(300_000))
	s.dropMany(3)
	s.send()
	for _, room := range []int64{0, 100_000} { // the second is enough for a small file only
		lab.Must(t, os.Truncate(out+"/.filler", 1<<20-room))
		for range 5 {
			lab.Eventually(t, patience, "all to be in the queue", func() bool { return s.depth("Q") == 4 })
			wantError(t, s.Receive(t.Context(), "Q", out), "no space left")
		}
	}
	s.background(func(job Job, ctx context.Context) error { return job.Receive(ctx, "Q", out) })
	time.Sleep(8 * time.Second) // for its first four tries
	equal(t, contents(t, out), map[string]string{})
	free()
	lab.Eventually(t, patience, "the files", func() bool { return len(s.logged(Received)) == 4 })
	equal(t, contents(t, out), s.dropped)
}

// A main and its backup send the same versions, and the backup's link is behind.
func (w world) receiveOutOfOrder(t *testing.T) {
	s := newStation(t, w.Rabbit, `encoding = "raw"`)
	start := time.Now().Add(-time.Hour)
	send := func(role, body string, landed time.Duration) {
		s.publish(body, amqp.Table{
			"FileName": "a.txt", "Sender": "57816", "Role": role, "TYPE": "A", "Landed": start.Add(landed).UnixMilli(),
		})
	}
	send("main", "1", 0)
	send("main", "3", 2*time.Minute)
	send("backup", "1", time.Second)
	send("backup", "2", time.Minute)
	equal(t, s.receive(), map[string]string{"a.txt": "3", "a~6b86b273.txt": "1", "a~d4735e3a.txt": "2"})
	repeat := s.logged(Duplicate)[0]
	equal(t, fmt.Sprintln(repeat.Station, repeat.Role, repeat.Type, repeat.Size), "57816 backup A 1\n")
	equal(t, (time.Duration(*repeat.DelayMS) * time.Millisecond).Round(10*time.Minute), time.Hour)

	send("backup", "4", 100*time.Hour) // its clock is wrong
	equal(t, s.receive()["a.txt"], "4")
	send("main", "5", time.Since(start)+time.Millisecond)
	equal(t, s.receive()["a.txt"], "5")
}

func (w world) receiveOutlivesQueue(t *testing.T) {
	s := newStation(t, w.Rabbit)
	wantError(t, s.Receive(t.Context(), "nowhere", s.dir+"/out"), "no queue 'nowhere'")
	s.background(func(job Job, ctx context.Context) error { return job.Receive(ctx, "Q", s.dir+"/out") })
	for n := 1; n <= 2; n++ {
		s.bind("Q", "A", nil)
		s.publish("eA==", amqp.Table{"FileName": fmt.Sprint(n)})
		lab.Eventually(t, patience, "the file", func() bool { return len(s.logged(Received)) == n })
		_, err := s.channel.QueueDelete("Q", false, false, false)
		lab.Must(t, err)
	}
}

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
	equal(t, s.receive(), map[string]string{name: "abcd", named("MAT~11507a0e.txt"): "new"})

	// A repeat is known after a decoder has taken the file, but one that was asked for is written.
	lab.Must(t, os.Remove(s.dir+"/out/"+name))
	s.publish("YWJjZA==", amqp.Table{"FileName": name})
	equal(t, len(s.receive()), 1)
	lab.Must(t, s.Resend(t.Context(), "*"))
	lab.Must(t, s.Resend(t.Context(), "*"))
	equal(t, s.receive(), map[string]string{name: "abcd", named("MAT~11507a0e.txt"): "new"})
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

func (w world) receiveFullDisk(t *testing.T) {
	s := newStation(t, w.Rabbit)
	free := smallDisk(t, s.dir+"/out")()
	s.dropMany(3)
	s.send()
	wantError(t, s.Receive(t.Context(), "Q", s.dir+"/out"), "no space left")
	equal(t, contents(t, s.dir+"/out"), map[string]string{})
	lab.Eventually(t, patience, "the message to go back", func() bool { return s.depth("Q") == 3 })
	free()
	equal(t, s.receive(), s.dropped)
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

//go:build unix

package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"protect/protect/journal"
	"protect/protect/testkit/lab"
)

// A site's usual script: kill the decoder, and start another that keeps the script's output.
const decoderScript = `#!/bin/sh
echo "$1" >>calls
[ -f pid ] && kill -9 "$(cat pid)"
%s/decoder %s %s &
echo $! >pid
`

// TestMainJob is what protect is for.
func TestMainJob(t *testing.T) {
	t.Parallel()
	rabbit, sshd := lab.StartRabbit(t), lab.StartSSHD(t)
	s := newSite(t, "[broker.main]\nurl = %q\n%s[[rule]]\nmatch = '(?<code>frozen|busy)'\nservers = [%q]\npath = '%s/${code}'\nscript = 'decode.sh'\nfor = '15s'",
		rabbit.URL, sshTable(sshd), sshd.Server("127.0.0.1"), sshd.Home)
	signal := func(queue string, signal syscall.Signal) {
		text, _ := os.ReadFile(sshd.Home + "/" + queue + "/pid")
		if pid, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
			_ = syscall.Kill(pid, signal)
		}
	}
	queues := map[string]*actor{}
	for _, name := range []string{"frozen", "busy"} {
		queues[name] = declare(t, rabbit, "/", name)
		lab.Write(t, sshd.Home+"/"+name+"/decode.sh", fmt.Sprintf(decoderScript, bin, rabbit.AMQP, name), 0o755)
		t.Cleanup(func() { signal(name, syscall.SIGKILL) })
	}
	// The decoders are started by hand through another state, whose cooldown does not count here.
	starter := newSite(t, "%s", s.read("rules.toml"))
	for name := range queues {
		starter.expect(0, "restart "+name, "restart", name)
	}
	for _, queue := range queues {
		queue.await("consumers", 1)
	}
	if output := s.expect(0, "", "run"); output != "" {
		t.Errorf("a quiet pass printed %q", output)
	}

	signal("frozen", syscall.SIGSTOP)
	queues["frozen"].publish(150).await("messages", 150)
	queues["busy"].publish(3000)
	s.until("restart frozen on "+sshd.Server("127.0.0.1")+": 150 messages, no progress", "run")
	s.until("resolved frozen: stalled ended", "run")
	queues["frozen"].await("messages", 0)

	var told []string
	for _, e := range s.events("frozen") {
		told = append(told, fmt.Sprint(e.Event, e.Of))
		if e.Event != journal.Resolved && *e.Messages != 150 {
			t.Errorf("%s has the count %d", e.Event, *e.Messages)
		}
	}
	if got := strings.Join(told, " "); !strings.HasPrefix(got, "backlog stalled restart resolvedstalled") {
		t.Errorf("the log tells: %s", got)
	}
	if len(s.events("busy", journal.Backlog)) != 1 {
		t.Errorf("the burst was not seen:\n%s", s.read("rules.log"))
	}
	for name, want := range map[string]string{"frozen": "restart\nrestart\n", "busy": "restart\n"} {
		if calls, _ := os.ReadFile(sshd.Home + "/" + name + "/calls"); string(calls) != want {
			t.Errorf("%s: the script was called with %q, want %q", name, calls, want)
		}
	}

	t.Run("names that are commands", func(t *testing.T) { testHostileNames(t, rabbit, sshd) })
	t.Run("thirty restarts on one server", func(t *testing.T) { testThirtyRestarts(t, rabbit, sshd) })
	t.Run("kill -9", func(t *testing.T) { testKilledPasses(t, rabbit) })
	t.Run("one of two hung, without the monitoring tag", func(t *testing.T) { testWithoutTag(t, rabbit) })
}

func testHostileNames(t *testing.T, rabbit *lab.Rabbit, sshd *lab.SSHD) {
	names := []string{"x;touch y", "$(id)", "../../bin/x", "-rf", "a\x1b[2Jb", "`id`", ".", ".."}
	for _, name := range names {
		declare(t, rabbit, "/", name).publish(20)
	}
	s := newSite(t, "[broker.main]\nurl = %q\n%s[[rule]]\nmatch = '(?<n>.*[^a-z].*)'\nservers = [%q]\ncommand = 'touch ran ${n}'\nfor = '0s'",
		rabbit.URL, sshTable(sshd), sshd.Server("127.0.0.1"))
	output := s.expect(0, `unknown a\x1b[2Jb: ${n} would be`, "run")
	for _, name := range names {
		if events := s.events(name); len(events) != 1 || events[0].Event != journal.Unknown {
			t.Errorf("%q: %+v", name, events)
		}
	}
	s.expect(2, "may hold only", "restart", "$(id)")
	s.until("20\n", "query", "..", ".messages")
	s.expect(0, "", "run")
	if _, err := os.Stat(sshd.Home + "/ran"); err == nil || strings.Contains(output, "\x1b") {
		t.Errorf("something ran, or reached the terminal:\n%q", output)
	}
	for _, name := range names {
		_, err := rabbit.Channel("127.0.0.1", "/").QueueDelete(name, false, false, false)
		lab.Must(t, err)
	}
}

func testThirtyRestarts(t *testing.T, rabbit *lab.Rabbit, sshd *lab.SSHD) {
	for i := range 30 {
		declare(t, rabbit, "/", fmt.Sprint("many", i)).publish(20)
	}
	s := newSite(t, "max_restarts = 30\n[broker.main]\nurl = %q\n%s[[rule]]\nmatch = 'many(?<n>.+)'\nservers = [%q]\ncommand = 'echo ${n} >>thirty'\nfor = '0s'",
		rabbit.URL, sshTable(sshd), sshd.Server("127.0.0.1"))
	s.until("30 stalled", "run", "--dry-run")
	s.expect(0, "", "run")
	if ran, _ := os.ReadFile(sshd.Home + "/thirty"); len(strings.Fields(string(ran))) != 30 {
		t.Errorf("ran %q", ran)
	}
}

func testKilledPasses(t *testing.T, rabbit *lab.Rabbit) {
	fresh := func() *site {
		return newSite(t, "[broker.main]\nurl = %q\n[[rule]]\nqueue = 'many0'\nservers = ['local']\ncommand = 'echo x >>calls'\nfor = '0s'", rabbit.URL)
	}
	start := time.Now()
	fresh().expect(0, "restart many0", "run")
	whole, random := time.Since(start), rand.New(rand.NewPCG(1, 2))
	var sites []*site
	for range 60 {
		s := fresh()
		cmd := s.command("run")
		lab.Must(t, cmd.Start())
		time.Sleep(time.Duration(random.Float64() * random.Float64() * 1.5 * float64(whole)))
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		s.expect(0, "", "run")
		sites = append(sites, s)
	}
	interrupted := 0
	for _, s := range sites {
		if calls := s.read("calls"); len(calls) > 2 || len(s.events("many0", journal.Restart)) == 0 || len(s.events("many0", journal.Stalled)) == 0 {
			t.Errorf("the script ran %q, and the log is:\n%s", calls, s.read("rules.log"))
		}
		if strings.Contains(s.read("rules.log"), "protect was stopped") {
			interrupted++
		}
	}
	t.Logf("%d of %d passes were killed between saving a restart and logging it", interrupted, len(sites))
}

func testWithoutTag(t *testing.T, rabbit *lab.Rabbit) {
	rabbit.API("PUT", "users/plain", `{"password":"plain","tags":"management"}`)
	rabbit.API("PUT", "permissions/%2f/plain", `{"configure":"","write":"","read":""}`)
	declare(t, rabbit, "/", "pair").hang(serverB).publish(20).work(serverA, 0).keepPublishing()
	s := newSite(t, "[broker.main]\nurl = %q\nuser = 'plain'\npassword = 'plain'\n[[rule]]\nqueue = 'pair'\nfor = '15s'", rabbit.URL)
	s.until("20 are held and cannot be tied to a consumer unless the broker user has the monitoring tag", "check", "pair")
}

//go:build unix

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"protect/protect/journal"
	"protect/protect/testkit/lab"
)

// theatre is a stage with the queue types that its broker has.
type theatre struct {
	*testing.T
	stage
	types map[string]amqp.Table
}

func (st theatre) site(url, rules string) *site {
	return newSite(st.T, "timezone = 'UTC'\nmax_restarts = 100\n%s%s[defaults]\nfor = %q\ncooldown = '1h'\n%s%s",
		st.brokerTable(url, "/"), sshTable(st.sshd), stallAfter, st.servers(), rules)
}

func ruleFor(name, more string) string {
	return fmt.Sprintf("[[rule]]\nqueue = %q\ncommand = 'true %[1]s'\n%s\n", name, strings.ReplaceAll(more, "NAME", name))
}

// cron makes a pass every two seconds until the test ends.
func cron(s *site) {
	done := make(chan struct{})
	s.t.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		for ctx := s.t.Context(); ctx.Err() == nil; time.Sleep(2 * time.Second) {
			s.try("run")
		}
	}()
}

func (s *site) awaitLog(queue string, kind journal.Kind) {
	s.t.Helper()
	defer func() {
		if s.t.Failed() {
			s.t.Logf("%+v", s.events(queue))
		}
	}()
	lab.Eventually(s.t, 2*time.Minute, fmt.Sprint(kind, " of ", queue), func() bool { return len(s.events(queue, kind)) > 0 })
}

// expectLog checks all that was logged about a queue.
func (s *site) expectLog(queue, restarts string, kinds ...journal.Kind) {
	s.t.Helper()
	var got []journal.Kind
	restarted := ""
	for _, e := range s.events(queue) {
		switch e.Event {
		case journal.Backlog, journal.Unknown, journal.Resolved:
		case journal.Restart:
			restarted += map[bool]string{true: "A", false: "B"}[strings.HasPrefix(e.Server, serverA)]
		default:
			got = append(got, e.Event)
		}
	}
	if restarted != restarts || !slices.Equal(got, kinds) {
		s.t.Errorf("%s: restarted %q and logged %v, want %q and %v\n%+v", queue, restarted, got, restarts, kinds, s.events(queue))
	}
}

// TestVerdicts plays all the stories at once, since nearly all their time is waiting.
func TestVerdicts(t *testing.T) {
	t.Parallel()
	st := theatre{t, startStageWith(t, lab.RabbitOptions{}), map[string]amqp.Table{"classic": nil}}
	if atLeast(st.rabbit.Version, "3.10") {
		st.types["quorum"] = amqp.Table{"x-queue-type": "quorum"}
	}
	acts := []func(){st.hungTwice(), st.unreadableMeanwhile()}
	for kind := range st.types {
		acts = append(acts, st.steadyStories(kind))
	}
	afterwards := st.brokerRestart()
	for _, act := range append(acts, afterwards) {
		act()
	}
}

// steadyStories watches each queue type apart, because ten stalls at once would be taken for an outage.
func (st theatre) steadyStories(kind string) (finish func()) {
	played, rules := map[string]story{}, ""
	for _, story := range stories(time.Now().UTC()) {
		if !atLeast(st.rabbit.Version, story.since) || story.name == "stream" && kind != "classic" {
			continue
		}
		name := kind + "." + story.name
		story.play(declare(st.T, st.rabbit, "/", name, st.types[kind], story.args))
		played[name] = story
		rules += ruleFor(name, story.rule)
	}
	// One site asks for each queue by name, and one, with a match, lists them.
	sites, start := []*site{st.site(st.rabbit.URL, rules), st.site(st.rabbit.URL, rules+"[[rule]]\nmatch = 'none'\nservers = []")}, time.Now()
	for _, s := range sites {
		s.expect(0, "paused", "pause", "*.paused")
		cron(s)
	}
	return func() {
		for _, s := range sites {
			for name, story := range played {
				if story.logs != nil {
					s.awaitLog(name, story.logs[0])
				}
			}
		}
		time.Sleep(time.Until(start.Add(2 * silenceAfter))) // what must not happen has had its chance
		stateless := st.site(st.rabbit.URL, rules)
		for name, story := range played {
			for _, s := range sites {
				s.expectLog(name, asNamed(story.restarts), story.logs...)
			}
			if !onlyMetrics { // the port has no samples of the past
				story.expectWithoutState(stateless, name)
			}
		}
		for _, s := range sites {
			s.write("rules.toml", "")
		}
	}
}

// expectWithoutState checks that the broker's samples lead to the same verdict as the passes did.
func (story story) expectWithoutState(s *site, name string) {
	output, _ := s.try("check", name)
	if strings.HasPrefix(output, "STALLED") != (story.restarts != "" || story.name == "paused") ||
		strings.HasPrefix(output, "SILENT") != slices.Equal(story.logs, silent) {
		s.t.Errorf("without state:\n%s", output)
	}
}

func (st theatre) hungTwice() (finish func()) {
	var frozen atomic.Bool
	frozen.Store(true)
	rules := ""
	for kind, args := range st.types {
		declare(st.T, st.rabbit, "/", kind+".twice", args).workUnless(serverA, &frozen).publish(30).keepPublishing()
		rules += ruleFor(kind+".twice", "cooldown = '5s'\nservers = ['"+st.sshd.Server(serverA)+"']")
	}
	s, done := st.site(st.rabbit.URL, rules), make(chan struct{})
	cron(s)
	all := func(kind journal.Kind, of journal.Kind, times int) bool {
		for name := range st.types {
			if len(slices.DeleteFunc(s.events(name+".twice", kind), func(e journal.Event) bool { return e.Of != of })) < times {
				return false
			}
		}
		return true
	}
	go func() {
		defer close(done)
		for _, step := range []func() bool{
			func() bool { return all(journal.Restart, "", 1) },
			func() bool { frozen.Store(false); return all(journal.Resolved, journal.Stalled, 1) },
			func() bool { frozen.Store(true); return all(journal.Restart, "", 2) },
		} {
			for deadline := time.Now().Add(time.Minute); !step() && time.Now().Before(deadline) && st.Context().Err() == nil; {
				time.Sleep(tick)
			}
		}
		frozen.Store(false)
	}()
	return func() {
		<-done
		for kind := range st.types {
			s.expectLog(kind+".twice", "AA", journal.Stalled, journal.Stalled)
		}
		s.write("rules.toml", "")
	}
}

// unreadableMeanwhile hides the broker for longer than silent_after, and all the traffic with it.
func (st theatre) unreadableMeanwhile() (finish func()) {
	var hidden atomic.Bool
	proxy := st.proxy(st.T, func() bool { return !hidden.Load() })
	var actors []*actor
	rules := ""
	for kind, args := range st.types {
		actors = append(actors, declare(st.T, st.rabbit, "/", kind+".hidden", args).work(serverA, 0))
		rules += ruleFor(kind+".hidden", silence)
	}
	s := st.site(proxy, rules)
	s.until(fmt.Sprintf(`"ok": %d`, len(actors)), "run", "--json")
	hidden.Store(true)
	s.expect(1, "502", "run")
	for _, a := range actors {
		a.publish(3)
	}
	since := time.Now()
	return func() {
		time.Sleep(time.Until(since.Add(silenceAfter + 5*time.Second)))
		s.expect(1, "unknown broker main", "run")
		hidden.Store(false)
		s.expect(0, fmt.Sprintf(`"ok": %d`, len(actors)), "run", "--json")
	}
}

// brokerRestart checks that a restart neither ends a silence nor looks like a stall.
func (st theatre) brokerRestart() (finish func()) {
	var busy []*actor
	rules := ""
	for kind, args := range st.types {
		declare(st.T, st.rabbit, "/", kind+".stopped", args).work(serverA, 0).publish(5)
		declare(st.T, st.rabbit, "/", kind+".stopped-with-messages", args).publish(5)
		busy = append(busy, declare(st.T, st.rabbit, "/", kind+".reconnecting", args).publish(2000).work(serverA, tick))
		rules += ruleFor(kind+".stopped", silence) + ruleFor(kind+".stopped-with-messages", silence) + ruleFor(kind+".reconnecting", "for = '25s'")
	}
	s := st.site(st.rabbit.URL, rules)
	cron(s)
	return func() {
		for kind := range st.types {
			s.awaitLog(kind+".stopped", journal.Silent)
			s.awaitLog(kind+".stopped-with-messages", journal.Silent)
		}
		st.rabbit.Stop()
		st.rabbit.Start()
		time.Sleep(7 * time.Second) // every queue shows no consumer
		for _, a := range busy {
			a.work(serverA, tick)
		}
		time.Sleep(20 * time.Second)
		for kind := range st.types {
			s.expectLog(kind+".reconnecting", "")
			for _, name := range []string{kind + ".stopped", kind + ".stopped-with-messages"} {
				s.expectLog(name, "", journal.Silent)
				s.expect(2, "SILENT", "check", name)
			}
		}
	}
}

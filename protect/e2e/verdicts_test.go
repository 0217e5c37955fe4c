//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"protect/protect/journal"
	"protect/protect/lab"
)

const (
	// The broker's statistics move every 5 s, so these are as short as they can safely be.
	stallAfter, silenceAfter = 15 * time.Second, 20 * time.Second

	silence = `silent_after = "20s"` + "\n"
	tick    = 200 * time.Millisecond
)

// story is a queue with real clients, and what protect must log about it.
type story struct {
	name     string
	since    string // the first broker version that can play it
	rule     string
	args     amqp.Table
	play     func(*actor)
	restarts string         // the servers, or nothing
	logs     []journal.Kind // besides backlog, unknown and restarts
}

var stalled, silent = []journal.Kind{journal.Stalled}, []journal.Kind{journal.Silent}

func stories(now time.Time) []story {
	return []story{
		{name: "no-consumer", play: func(a *actor) { a.publish(25) }, restarts: "AB", logs: stalled},
		{name: "all-hung", play: func(a *actor) { a.hang(serverA).hang(serverB).publish(100) }, restarts: "AB", logs: stalled},
		{name: "one-of-two-hung", play: func(a *actor) { a.hang(serverB).publish(20).work(serverA, 0).keepPublishing(tick) }, restarts: "B", logs: stalled},
		{name: "requeue-loop", restarts: "AB", logs: stalled, play: func(a *actor) {
			a.publish(500).consume(serverA, 1, false, func(d amqp.Delivery) { time.Sleep(tick); _ = d.Reject(true) })
		}},
		{name: "hung-under-ttl", args: amqp.Table{"x-message-ttl": 4000}, play: func(a *actor) { a.hang(serverA).publish(20).keepPublishing(tick) }, restarts: "AB", logs: stalled},
		{name: "hung-under-max-length", args: amqp.Table{"x-max-length": 15}, play: func(a *actor) { a.hang(serverA).publish(40).keepPublishing(tick) }, restarts: "AB", logs: stalled},
		{name: "single-active-hung", since: "3.8", args: amqp.Table{"x-single-active-consumer": true}, play: func(a *actor) { a.hang(serverA).work(serverB, 0).publish(100) }, restarts: "A", logs: stalled},

		{name: "burst", play: func(a *actor) { a.publish(1000).work(serverA, 2*tick).work(serverB, 2*tick) }},
		{name: "slow", rule: `lagging_after = "24s"`, play: func(a *actor) { a.publish(20).work(serverA, 5*tick).keepPublishing(tick) }, logs: []journal.Kind{journal.Lagging}},
		{name: "poller", play: func(a *actor) {
			channel := a.publish(1000).rabbit.Channel(serverA, "/")
			go func() {
				for err := error(nil); err == nil; time.Sleep(2 * tick) {
					_, _, err = channel.Get(a.name, true)
				}
			}()
		}},
		{name: "batch-acks", play: func(a *actor) {
			a.publish(1000).work(serverB, 2*tick).consume(serverA, 40, false, func(d amqp.Delivery) {
				if time.Sleep(tick); d.DeliveryTag%20 == 0 {
					_ = d.Ack(true)
				}
			})
		}},
		{name: "standby", since: "3.8", args: amqp.Table{"x-single-active-consumer": true}, play: func(a *actor) { a.work(serverA, tick).work(serverB, tick).publish(1000) }},
		{name: "paused", play: func(a *actor) { a.publish(25) }},
		{name: "stream", since: "3.9", args: amqp.Table{"x-queue-type": "stream"}, play: func(a *actor) { a.publish(25) }},

		{name: "publisher-stopped", rule: silence, play: func(a *actor) { a.work(serverA, 0).publish(5) }, logs: silent},
		{name: "never-used", rule: silence, play: func(*actor) {}, logs: silent},
		{name: "old-backlog", rule: silence, play: func(a *actor) { a.publish(1000).work(serverA, tick) }, logs: silent},
		{name: "auto-ack", rule: silence, play: func(a *actor) { a.consume(serverA, 0, true, func(amqp.Delivery) {}).keepPublishing(tick) }},
		{name: "dead-lettered", rule: silence, play: func(a *actor) {
			a.work(serverA, 0)
			declare(a.t, a.rabbit, "/", a.name+".source", amqp.Table{"x-message-ttl": 10, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": a.name}).keepPublishing(tick)
		}},
		{name: "shovelled", rule: silence + `upstream = { queue = "NAME.source" }` + "\nforward_within = '15s'", play: func(a *actor) {
			declare(a.t, a.work(serverA, 0).rabbit, "/", a.name+".source").keepPublishing(tick)
			a.rabbit.API("PUT", "parameters/shovel/%2f/"+a.name,
				fmt.Sprintf(`{"value":{"src-uri":"amqp://","src-queue":"%s.source","dest-uri":"amqp://","dest-queue":"%[1]s"}}`, a.name))
		}},
		{name: "unforwarded", rule: `upstream = { queue = "NAME.source" }` + "\nforward_within = '15s'", logs: []journal.Kind{journal.Unforwarded}, play: func(a *actor) {
			declare(a.t, a.rabbit, "/", a.name+".source").work(serverA, 0).keepPublishing(tick)
		}},
		{name: "outside-hours", rule: silence + fmt.Sprintf(`hours = ["%s-%s"]`, now.Add(2*time.Hour).Format("15:04"), now.Add(-2*time.Hour).Format("15:04")), play: func(*actor) {}},
		{name: "outside-dates", rule: silence + fmt.Sprintf(`dates = ["%s..%s"]`, now.AddDate(0, 0, 2).Format("01-02"), now.AddDate(0, 0, -2).Format("01-02")), play: func(*actor) {}},
	}
}

func atLeast(version, least string) bool {
	var major, minor, wantMajor, wantMinor int
	_, _ = fmt.Sscanf(version, "%d.%d", &major, &minor)
	_, _ = fmt.Sscanf(least, "%d.%d", &wantMajor, &wantMinor)
	return major*100+minor >= wantMajor*100+wantMinor
}

// stage is a broker, two servers, and the queue types that the broker has.
type stage struct {
	*testing.T
	rabbit *lab.Rabbit
	sshd   *lab.SSHD
	types  map[string]amqp.Table
}

func (st stage) site(url, rules string) *site {
	return newSite(st.T, "timezone = 'UTC'\nmax_restarts = 100\n[broker.main]\nurl = %q\n%s[defaults]\nfor = %q\ncooldown = '1h'\nservers = [%q, %q]\n%s",
		url, sshTable(st.sshd), stallAfter, st.sshd.Server(serverA), st.sshd.Server(serverB), rules)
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

func (s *site) awaitLog(queue string, kind journal.Kind, times int) {
	s.t.Helper()
	defer func() {
		if s.t.Failed() {
			s.t.Logf("%+v", s.events(queue))
		}
	}()
	lab.Eventually(s.t, 2*time.Minute, fmt.Sprint(kind, " of ", queue), func() bool { return len(s.events(queue, kind)) >= times })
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
	st := stage{t, lab.StartRabbit(t), lab.StartSSHD(t, serverA, serverB), map[string]amqp.Table{"classic": nil}}
	if atLeast(st.rabbit.Version, "3.10") {
		st.types["quorum"] = amqp.Table{"x-queue-type": "quorum"}
	}
	t.Log("RabbitMQ", st.rabbit.Version)
	acts := []func(){st.steadyStories(), st.hungTwice(), st.unreadableMeanwhile()}
	afterwards := st.brokerRestart()
	for _, act := range append(acts, afterwards) {
		act()
	}
}

func (st stage) steadyStories() (finish func()) {
	played, rules := map[string]story{}, ""
	for kind, args := range st.types {
		for _, story := range stories(time.Now().UTC()) {
			if name := kind + "." + story.name; atLeast(st.rabbit.Version, story.since) && (story.name != "stream" || kind == "classic") {
				story.play(declare(st.T, st.rabbit, "/", name, args, story.args))
				played[name], rules = story, rules+ruleFor(name, story.rule)
			}
		}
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
					s.awaitLog(name, story.logs[0], 1)
				}
			}
		}
		time.Sleep(time.Until(start.Add(2 * silenceAfter))) // what must not happen has had its chance
		stateless := st.site(st.rabbit.URL, rules)
		for name, story := range played {
			for _, s := range sites {
				s.expectLog(name, story.restarts, story.logs...)
			}
			output, _ := stateless.try("check", name)
			if isStalled := strings.HasPrefix(output, "STALLED"); isStalled != (story.restarts != "" || story.name == "paused") {
				st.Errorf("without state:\n%s", output)
			}
			if isSilent := strings.HasPrefix(output, "SILENT"); isSilent != slices.Equal(story.logs, silent) {
				st.Errorf("without state:\n%s", output)
			}
		}
		for _, s := range sites {
			s.write("rules.toml", "")
		}
	}
}

func (st stage) hungTwice() (finish func()) {
	var frozen atomic.Bool
	frozen.Store(true)
	rules := ""
	for kind, args := range st.types {
		declare(st.T, st.rabbit, "/", kind+".twice", args).workUnless(serverA, &frozen).publish(30).keepPublishing(tick)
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
func (st stage) unreadableMeanwhile() (finish func()) {
	var hidden atomic.Bool
	target, err := url.Parse(st.rabbit.URL)
	lab.Must(st.T, err)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if hidden.Load() {
			http.Error(w, "<html>", http.StatusBadGateway)
			return
		}
		httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
	}))
	st.Cleanup(proxy.Close)
	var actors []*actor
	rules := ""
	for kind, args := range st.types {
		actors = append(actors, declare(st.T, st.rabbit, "/", kind+".hidden", args).work(serverA, 0))
		rules += ruleFor(kind+".hidden", silence)
	}
	s := st.site(proxy.URL, rules)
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
func (st stage) brokerRestart() (finish func()) {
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
			s.awaitLog(kind+".stopped", journal.Silent, 1)
			s.awaitLog(kind+".stopped-with-messages", journal.Silent, 1)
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

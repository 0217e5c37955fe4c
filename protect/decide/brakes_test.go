package decide

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"protect/protect/journal"
)

const auto = "for = 'auto'\n"

func alarmed(text string) func(*world) { return func(w *world) { w.vhost.Alarm = text } }

func scriptsGive(result Result, servers ...string) func(*world) {
	return func(w *world) {
		w.result = func(r Restart) Result {
			switch {
			case r.Unless != "":
				return Result{Failure: journal.StillRunning, Problem: "it is still running"}
			case slices.Contains(servers, r.Server):
				return result
			}
			return Result{}
		}
	}
}

// hangsAfterAMinute lets a consumer do a few messages after each restart.
func hangsAfterAMinute(w *world) {
	c := w.q.consumers[0]
	if c.rate > 2 {
		c.rate = 2
	} else {
		c.rate = 0
	}
}

func TestBrakes(t *testing.T) {
	const one = "servers = ['A']\n"
	unreachable := Result{Failure: journal.Unreachable, Problem: "no route"}
	runAll(t, []scenario{
		{
			name: "a hang that comes back after every restart", rule: one, setup: with(500, hung("A")), every: hangsAfterAMinute, minutes: 60,
			want: "0 backlog, 2 stalled [A], 3 -stalled backlog, 5 stalled [A], 6 -stalled backlog, 8 stalled, 9 [A], 10 -stalled backlog, " +
				"12 not_helping stalled, 17 [A], 18 -stalled backlog, 20 stalled, 33 [A], 34 -stalled backlog, 36 stalled",
		},
		{
			name: "after half an hour of health the back-off is forgotten", rule: one + "cooldown = '10m'", setup: with(25), minutes: 70,
			at:   acts{13: with(0, fast("A")), 45: both(hang(0), traffic(25), incurable)},
			want: "0 backlog, 2 stalled [A], 12 [A], 13 -stalled, 45 backlog, 47 stalled [A], 57 [A]",
		},
		{
			name: "but not sooner", rule: one + "cooldown = '10m'", setup: with(25), minutes: 70,
			at:   acts{13: with(0, fast("A")), 35: both(hang(0), traffic(25), incurable)},
			want: "0 backlog, 2 stalled [A], 12 [A], 13 -stalled, 35 backlog, 37 stalled [A], 39 not_helping",
		},
		{
			name: "an edit of the script or its path ends no cooldown", rule: one + "cooldown = '20m'", setup: with(25), minutes: 23,
			at:   acts{4: func(w *world) { w.edit("'q.sh'", "'q.sh'\nargs = ['restart', '-v']") }, 9: func(w *world) { w.edit("/exec", "/opt/../exec2") }},
			want: "0 backlog, 2 stalled [A], 22 [A]",
		},
		{
			name: "a stall that begins in an alarm", setup: with(0, fast("A")), every: traffic(50), at: acts{5: both(alarmed("memory alarm"), hang(0))},
			want: "5 backlog, 7 stalled", says: "not restarted: it began during the alarm",
		},
		{
			name: "its consumer goes on when the alarm ends", setup: with(0, fast("A")), every: traffic(50),
			at:   acts{5: both(alarmed("memory alarm"), hang(0)), 20: alarmed(""), 21: func(w *world) { w.q.consumers[0].rate = 9000 }},
			want: "5 backlog, 7 stalled, 21 -stalled",
		},
		{
			name: "or it does not", setup: with(0, fast("A")), every: traffic(50), at: acts{5: both(alarmed("memory alarm"), hang(0)), 20: alarmed("")},
			want: "5 backlog, 7 stalled, 21 [A] [B], 22 -stalled",
		},
		{
			name: "a stall from before the alarm", setup: with(0, fast("A")), every: traffic(50), at: acts{5: hang(0), 7: alarmed("memory alarm")},
			want: "5 backlog, 7 stalled [A] [B], 8 -stalled",
		},
		{
			name: "a script that is still running is not started again", rule: one, setup: both(with(25), scriptsGive(Result{Running: "42"}, "A")), minutes: 9,
			want: "0 backlog, 2 stalled [A], 4 restart_failed, 6 restart_failed, 8 restart_failed",
		},
		{
			name: "unless the queue has recovered since", rule: one, setup: both(with(25, hung("A")), scriptsGive(Result{Running: "42"}, "A")), minutes: 9,
			at: acts{5: both(hang(0), traffic(25))}, want: "0 backlog, 2 stalled [A], 3 -stalled, 5 backlog, 7 stalled [A], 8 -stalled",
		},
		{
			name: "a server that cannot be reached is no try", rule: one, setup: both(with(25), scriptsGive(unreachable, "A")), at: acts{9: scriptsGive(Result{})}, minutes: 17,
			want: "0 backlog, 2 stalled restart_failed, 4 restart_failed, 6 restart_failed, 8 restart_failed, 10 [A], 12 [A], 16 [A]", says: "not restarted: A: no route",
		},
		{
			name: "a script that fails is one", rule: one, setup: both(with(25), scriptsGive(Result{Failure: journal.ScriptFailed}, "A")), minutes: 12,
			want: "0 backlog, 2 stalled restart_failed, 4 restart_failed, 8 restart_failed, 10 not_helping",
		},
		{
			name: "a server that max_restarts held back has its turn in the next pass", minutes: 6, want: "0 backlog, 2 stalled held@all [A], 3 -held@all [B], 4 -stalled",
			setup: both(with(100, hung("A"), hung("B")), func(w *world) { w.load("max_restarts = 1\n" + w.text) }),
		},
	})
}

func TestAFailedRestartIsShownAndToldOnce(t *testing.T) {
	w := newWorld(t, header+matched+"servers = ['A']")
	w.q.publish(25)
	var news []bool
	for range 7 {
		outcome := Pass(w.file, &w.memory, w.readings(), w.now)
		results := slices.Repeat([]Result{{Failure: journal.Unreachable, Problem: "no route"}}, len(outcome.Restarts))
		news = append(news, w.memory.Record(outcome.Restarts, results)...)
		w.now = w.now.Add(time.Minute)
	}
	if !slices.Equal(news, []bool{true, false, false}) {
		t.Errorf("news: %v", news)
	}
	if first := w.memory.Open()[0]; first.Event != journal.RestartFailed || first.Server != "A" || first.Reason != "no route" {
		t.Errorf("%+v", first)
	}
}

func TestAnAlertEndsForThoseWhoHeardOfIt(t *testing.T) {
	const notifiers = "[notify.a]\ncommand = ['a']\n[notify.b]\ncommand = ['b']\n"
	w := newWorld(t, header+notifiers+"[[rule]]\nqueue = 'q'\nservers = []\nnotify = ['a']\n[[rule]]\nqueue = 'r'\nservers = []")
	w.q.publish(25)
	w.queue("r")
	for range 3 {
		w.minute()
	}
	w.edit("queue = 'q'", "queue = 'q'\nenabled = false")
	alerts := w.minute().Alerts
	if len(alerts) != 1 || alerts[0].Cause != journal.NotWatched || !slices.Equal(alerts[0].To, []string{"a"}) {
		t.Errorf("%+v", alerts)
	}
}

// site is many quick queues with a program each, and a log of what protect does to them.
type site struct {
	*world
	restarted map[string][]int // the minutes, by queue
	held      []string
	minutes   int
}

func newSite(t *testing.T, queues int, rule string, servers ...string) *site {
	rule = fmt.Sprintf("[[rule]]\nmatch = '(?<n>.+)'\nscript = '${n}'\nservers = ['%s']\n%s", strings.Join(servers, "', '"), rule)
	s := &site{world: newWorld(t, header+rule), restarted: map[string][]int{}}
	s.inMemory = true
	delete(s.queues, "q")
	for i := range queues {
		for _, server := range servers {
			q := s.queue(fmt.Sprint("d", i))
			q.consumers = append(q.consumers, worker(server, 1000))
		}
	}
	s.run(10)
	s.minutes = 0
	return s
}

func (s *site) run(minutes int) {
	for range minutes {
		for _, q := range s.queues {
			q.publish(60)
		}
		outcome := s.minute()
		for _, r := range outcome.Restarts {
			s.restarted[r.Notice.Queue] = append(s.restarted[r.Notice.Queue], s.minutes)
		}
		for _, alert := range outcome.Alerts {
			if alert.Event.Event == journal.Held {
				s.held = append(s.held, alert.Reason)
			}
		}
		s.minutes++
	}
}

func (s *site) setRate(from, to int, rate int64) {
	for i := from; i < to; i++ {
		for _, c := range s.queue(fmt.Sprint("d", i)).consumers {
			c.rate = rate
		}
	}
}

func (s *site) restarts() (n int) {
	for _, minutes := range s.restarted {
		n += len(minutes)
	}
	return n
}

func eachSetting(t *testing.T, test func(t *testing.T, rule string, servers []string)) {
	for _, rule := range []string{"", auto} {
		for _, servers := range [][]string{{"A"}, {"A", "B"}} {
			t.Run(fmt.Sprint(strings.TrimSpace(rule), servers), func(t *testing.T) { test(t, rule, servers) })
		}
	}
}

func TestAnOutageThatRestartsDoNotCure(t *testing.T) {
	eachSetting(t, func(t *testing.T, rule string, servers []string) {
		for name, minutesToStop := range map[string]int{"at once": 1, "within three minutes": 4, "eight a minute": 5} {
			s := newSite(t, 41, rule, servers...)
			s.heals = false
			for i := range minutesToStop {
				s.setRate(0, 40*(i+1)/minutesToStop, 0)
				s.run(1)
			}
			s.run(12 - minutesToStop)
			s.setRate(40, 41, 0)
			s.run(18)
			separate := s.restarted["d40"]
			delete(s.restarted, "d40")
			if s.restarts() > 15 || s.restarts() < 9 || len(s.held) != 1 || !strings.Contains(s.held[0], "probably shared") {
				t.Errorf("%s: %d restarts in 30 minutes, with the alerts %q", name, s.restarts(), s.held)
			}
			if len(separate) == 0 || separate[0] != 14 {
				t.Errorf("%s: a separate hang at minute 12 was restarted at %v", name, separate)
			}
			before := s.restarts()
			s.setRate(0, 41, 1e6)
			s.run(40)
			if open := s.memory.Open(); s.restarts() != before || len(open)+len(s.memory.Outages) > 0 {
				t.Errorf("%s: after the outage, %d more restarts and %v", name, s.restarts()-before, open)
			}
			for queue, m := range s.memory.Queues["main"]["/"] {
				if pause := m.Pace.known().Pause; pause != 0 && queue != "d40" {
					t.Errorf("%s: the outage taught %s a pause of %d s", name, queue, pause)
				}
			}
		}
	})
}

func TestAnOutageThatRestartsCure(t *testing.T) {
	eachSetting(t, func(t *testing.T, rule string, servers []string) {
		s := newSite(t, 40, rule, servers...)
		s.setRate(0, 40, 0)
		s.run(10)
		if len(s.restarted) != 40 || s.restarts() != 40*len(servers) || len(s.held) != 1 {
			t.Errorf("%d restarts of %d queues in 10 minutes, with the alerts %q", s.restarts(), len(s.restarted), s.held)
		}
	})
}

func TestAFewMessagesAfterARestartCureNoOutage(t *testing.T) {
	eachSetting(t, func(t *testing.T, rule string, servers []string) {
		s := newSite(t, 40, rule, servers...)
		s.setRate(0, 40, 0)
		for range 30 {
			for _, q := range s.queues {
				for _, c := range q.consumers {
					c.rate = c.rate / 1000 * 2
				}
			}
			s.run(1)
		}
		if s.restarts() > 15 {
			t.Errorf("%d restarts", s.restarts())
		}
	})
}

func TestThoseThatStayHungAfterAnOutageAreRestarted(t *testing.T) {
	s := newSite(t, 40, auto, "A")
	s.heals = false
	s.setRate(0, 40, 0)
	s.run(20)
	s.heals = true
	s.setRate(0, 28, 1e6)
	s.run(3)
	for i := 28; i < 40; i++ {
		if len(s.restarted[fmt.Sprint("d", i)]) == 0 {
			t.Errorf("d%d was not restarted", i)
		}
	}
}

func TestNoOutage(t *testing.T) {
	for name, c := range map[string]struct {
		queues int
		rule   string
	}{"nine queues": {9, ""}, "on sight": {20, "for = '0s'"}} {
		s := newSite(t, c.queues, c.rule, "A")
		s.heals = false
		s.setRate(0, c.queues, 0)
		s.run(3)
		if len(s.restarted) != c.queues || len(s.held) > 0 {
			t.Errorf("%s: %d were restarted, with the alerts %q", name, len(s.restarted), s.held)
		}
	}
}

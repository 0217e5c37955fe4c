package decide

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"protect/protect/journal"
	"protect/protect/rules"
)

// scenario is a story of the queue q, with a pass every minute. Every false alarm adds one.
type scenario struct {
	name    string
	rule    string // added to q's rule
	rules   string // or all the rules
	minutes int    // default 30
	setup   func(w *world)
	every   func(w *world)
	at      map[int]func(w *world)
	want    string // each minute with what it logs; -x is the end of x, and [A] a restart on A
	says    string // in some reason
}

func (s scenario) run(t *testing.T) {
	w := newWorld(t, header+cmp.Or(s.rules, "[[rule]]\nqueue = 'q'\nscript = 'q.sh'\n"+s.rule))
	if s.setup != nil {
		s.setup(w)
	}
	var timeline, reasons []string
	for minute := range cmp.Or(s.minutes, 30) {
		for _, act := range []func(*world){s.at[minute], s.every} {
			if act != nil {
				act(w)
			}
		}
		outcome := w.pass()
		var told []string
		for _, e := range logged(outcome) {
			told, reasons = append(told, brief(e)), append(reasons, e.Reason)
		}
		for _, report := range outcome.Reports {
			reasons = append(reasons, report.Reason, report.Action)
		}
		if len(told) > 0 {
			timeline = append(timeline, fmt.Sprint(minute, " ", strings.Join(told, " ")))
		}
		w.now = w.now.Add(time.Minute + time.Duration(minute%2*2-1)*500*time.Millisecond) // cron is never exact
	}
	wantList(t, timeline, s.want)
	if all := strings.Join(slices.Compact(slices.Sorted(slices.Values(reasons))), "\n"); !strings.Contains(all, s.says) {
		t.Errorf("no reason says %q:\n%s", s.says, all)
	}
}

func brief(e journal.Event) string {
	text := string(e.Event)
	switch e.Event {
	case journal.Resolved:
		text = "-" + string(e.Of)
	case journal.Restart:
		text = "[" + e.Server + "]"
	}
	if e.Queue != "q" && e.Event != journal.Resumed {
		text += "@" + cmp.Or(e.Queue, e.Broker, "all")
	}
	return text
}

func briefAt(minute int, e journal.Event) string { return fmt.Sprint(minute, " ", brief(e)) }

func wantList(t *testing.T, got []string, want string) {
	t.Helper()
	if joined := strings.Join(got, ", "); joined != want {
		t.Errorf("\n got: %s\nwant: %s", joined, want)
	}
}

func runAll(t *testing.T, scenarios []scenario) {
	for _, s := range scenarios {
		t.Run(s.name, s.run)
	}
}

type acts = map[int]func(*world)

func with(backlog int64, consumers ...consumer) func(*world) {
	return func(w *world) {
		w.q.publish(backlog)
		for _, c := range consumers {
			w.q.consumers = append(w.q.consumers, &c)
		}
	}
}

func both(steps ...func(*world)) func(*world) {
	return func(w *world) {
		for _, step := range steps {
			step(w)
		}
	}
}

func hung(server string) consumer { return *worker(server, 0) }

func fast(server string) consumer { return *worker(server, 1000) }

func traffic(n int64) func(*world) { return func(w *world) { w.q.publish(n) } }

func bursts(every int, n int64) func(*world) {
	minute := -1
	return func(w *world) {
		if minute++; minute%every == 0 {
			w.q.publish(n)
		}
	}
}

func incurable(w *world) { w.heals = false }

func brokerFails(down bool) func(*world) { return func(w *world) { w.down["main"] = down } }

func pausing(target Target, length time.Duration) func(*world) {
	return func(w *world) { w.memory.Pause(Pause{Target: target, Until: w.now.Add(length - time.Second)}, w.now) }
}

func TestMustRestart(t *testing.T) {
	runAll(t, []scenario{
		{name: "no consumer, and never an ack", setup: with(25), minutes: 3, want: "0 backlog, 2 stalled [A] [B]", says: "25 messages, no progress for 2m, no consumer"},
		{name: "all consumers hung", setup: with(100, hung("A"), hung("B")), want: "0 backlog, 2 stalled [A] [B], 3 -stalled", says: "stalled ended after 59s: the queue is empty"},
		{name: "one of two hung", setup: with(0, fast("A"), hung("B")), every: traffic(50), want: "0 backlog, 2 stalled [B], 3 -stalled", says: "the consumer on B holds 20"},
		{name: "one of two hung, and the other idle", setup: with(30, fast("A"), hung("B")), want: "0 backlog, 2 stalled [B], 3 -stalled", says: "A is only idle"},
		{name: "one of two hung at an unknown address", setup: with(0, fast("A"), hung("")), every: traffic(50), minutes: 3, want: "0 backlog, 2 stalled [B]", says: "10.0.0.9 is none of the rule's servers, so it may be on B"},
		{name: "one of two hung, without the monitoring tag", setup: both(with(30, fast("A"), hung("B")), func(w *world) { w.noTag = true }), want: "0 backlog, 2 stalled [A] [B], 3 -stalled", says: "monitoring tag"},
		{name: "one of two hangs again after every restart", setup: both(with(0, fast("A"), hung("B")), incurable), every: traffic(50), minutes: 20, want: "0 backlog, 2 stalled [B], 5 [B], 9 [B], 12 not_helping, 17 [B]"},
		{
			name: "one pass without the channel's numbers is no recovery", setup: both(with(0, fast("A"), hung("B")), incurable), every: traffic(50), minutes: 20,
			at: acts{14: func(w *world) { w.noTag = true }, 15: func(w *world) { w.noTag = false }}, want: "0 backlog, 2 stalled [B], 5 [B], 9 [B], 12 not_helping, 17 [B]",
		},
		{
			name: "the time spent stalled is not lagging", rule: "servers = ['A']", setup: with(50_000), at: acts{55: with(0, fast("A"))}, minutes: 75,
			want: "0 backlog, 2 stalled [A], 4 [A], 8 [A], 10 not_helping, 16 [A], 32 [A], 55 -stalled backlog",
		},
		{name: "the active one of a single active consumer hung", setup: with(100, hung("A"), consumer{server: "B", standby: true}), want: "0 backlog, 2 stalled [A], 3 -stalled"},
		{name: "reject-and-requeue loop", setup: with(100, consumer{server: "A", prefetch: 20, requeues: true}), want: "0 backlog, 2 stalled [A] [B], 3 -stalled"},
		{
			name: "hung while max-length trims", setup: with(0, hung("A")), every: func(w *world) { w.q.publish(500); w.q.ready = min(w.q.ready, 50-w.now.Unix()/60%7) },
			minutes: 4, want: "0 backlog, 2 stalled [A] [B], 3 -stalled",
		},
		{
			name: "expiry below `when` does not end a stall", setup: with(25), minutes: 8, at: acts{3: func(w *world) { w.q.ready = 3 }, 6: func(w *world) { w.q.ready = 0 }},
			want: "0 backlog, 2 stalled [A] [B], 4 [A] [B], 6 -stalled",
		},
		{
			name: "hung again an hour after recovering", setup: with(100, hung("A")), minutes: 70, at: acts{63: func(w *world) { w.q.consumers[0].rate = 0; w.q.publish(99) }},
			want: "0 backlog, 2 stalled [A] [B], 3 -stalled, 63 backlog, 65 stalled [A] [B], 66 -stalled",
		},
		{
			name: "back-off doubles up to an hour", rule: "servers = ['A']", setup: with(25), minutes: 190,
			want: "0 backlog, 2 stalled [A], 4 [A], 8 [A], 10 not_helping, 16 [A], 32 [A], 64 [A], 124 [A], 184 [A]", says: "3 restarts did not help",
		},
		{
			name: "not_helping ends when the queue has been healthy for half an hour", rule: "servers = ['A']", minutes: 45, setup: with(25), at: acts{12: with(0, fast("A"))},
			want: "0 backlog, 2 stalled [A], 4 [A], 8 [A], 10 not_helping, 12 -stalled, 42 -not_helping",
		},
		{name: "on sight, like the shell loop", rule: `for = "0s"`, setup: with(5000, fast("A")), want: "0 stalled [A] [B], 2 [A] [B], 4 -stalled"},
		{name: "a when on consumers, with an empty queue", rule: `when = ".consumers == 0"`, at: acts{3: with(0, fast("A"))}, want: "0 backlog, 2 stalled [A] [B], 3 -stalled"},
		{name: "an absent counter is zero", rule: `progress = ".message_stats.ack"`, setup: with(25), minutes: 3, want: "0 backlog, 2 stalled [A] [B]"},
		{name: "no counters, and no consumer", setup: both(with(100), func(w *world) { w.vhost.NoCounters = true }), minutes: 3, want: "0 backlog, 2 stalled [A] [B]"},
		{name: "an alarm is named", setup: both(with(25), func(w *world) { w.vhost.Alarm = "disk alarm on mq1" }), minutes: 3, want: "0 backlog, 2 stalled [A] [B]", says: "likely cause: disk alarm on mq1"},
		{name: "a broken alert does not switch restarts off", rule: `alerts.x = ".name > 1 | error"`, setup: with(25), minutes: 3, want: "0 unknown backlog, 2 stalled [A] [B]"},
		{name: "a paused server is left out", setup: both(with(25), pausing(Target{Server: "a"}, 4*time.Minute)), minutes: 8, want: "0 backlog, 2 stalled [B], 4 resumed, 6 [A] [B]", says: "leave A alone: it is paused"},
		{
			name: "the end of a trial", rule: "restart = false", setup: with(25), minutes: 23, at: acts{20: func(w *world) { w.edit("restart = false", "") }},
			want: "0 backlog, 2 stalled would_restart would_restart, 4 would_restart would_restart, 8 would_restart would_restart, 16 would_restart would_restart, 22 [A] [B]",
		},
	})
}

func TestMustNotRestart(t *testing.T) {
	ticks := 0
	runAll(t, []scenario{
		{name: "draining a large burst", setup: with(40_000, fast("A")), minutes: 45, want: "0 backlog, 39 -backlog", says: "the consumer is working"},
		{name: "a burst that first grows", setup: with(1500, fast("A")), at: acts{2: traffic(40_000)}, minutes: 45, want: "0 backlog, 1 -backlog, 2 backlog, 41 -backlog"},
		{name: "slower than the publisher", setup: with(0, *worker("A", 10)), every: traffic(50), want: "0 backlog, 15 lagging", says: "has not gained on them for 15m"},
		{
			name: "lagging ends when the consumer gains", setup: with(0, *worker("A", 10)), every: traffic(50), at: acts{17: func(w *world) { w.q.consumers[0].rate = 100 }},
			minutes: 32, want: "0 backlog, 15 lagging, 28 -lagging backlog, 30 -backlog",
		},
		{name: "slower than a publisher that comes in bursts", setup: with(0, *worker("A", 50)), every: bursts(10, 1000), minutes: 300, want: "0 backlog, 30 lagging"},
		{
			name: "long tasks drain a backlog, and the depth shows it a reading late", rule: "for = '1h'", setup: with(100, hung("A")),
			every: tasks(20, 2, 1000), minutes: 70, want: "0 backlog",
			at: acts{40: func(w *world) { w.q.ready += 2 }, 41: func(w *world) { w.q.ready -= 2 }},
		},
		{
			name: "long tasks that only keep level with their publisher", rule: "for = '1h'", setup: with(100, hung("A")),
			every: both(tasks(20, 2, 1000), bursts(20, 2)), minutes: 70, want: "0 backlog, 41 lagging",
		},
		{name: "slower than hourly bursts", setup: with(0, *worker("A", 50)), every: bursts(60, 6000), minutes: 600, want: "0 backlog, 120 lagging"},
		{name: "gaining on an old backlog between bursts", setup: with(20_000, *worker("A", 150)), every: bursts(10, 1000), minutes: 300, want: "0 backlog"},
		{name: "one dip does not end lagging", setup: with(500, *worker("A", 50)), every: traffic(50), at: acts{20: func(w *world) { w.q.ready-- }}, minutes: 40, want: "0 backlog, 15 lagging"},
		{name: "frozen, but not for long enough yet", rule: "for = '30m'", setup: with(5000, *worker("A", 10)), at: acts{2: func(w *world) { w.q.consumers[0].rate = 0 }}, want: "0 backlog", says: "last progress 20m ago"},
		{
			name: "a when that reads what the broker does not keep", rule: `when = ".consumers < 1"`, want: "0 unknown", says: "set not to keep",
			setup: both(with(0, fast("A")), func(w *world) { w.vhost.NoCounters, w.q.extra["consumers"] = true, nil }),
		},
		{
			name: "a clock that steps back and is put right ends no cooldown", rule: "cooldown = '30m'", setup: with(25), want: "0 backlog, 2 stalled [A] [B]",
			at: acts{3: func(w *world) { w.now = w.now.Add(-time.Hour) }, 4: func(w *world) { w.now = w.now.Add(time.Hour) }},
		},
		{name: "basic.get poller", setup: with(1000), every: func(w *world) { w.q.deliver(&consumer{}, "get_no_ack", 5) }, want: "0 backlog"},
		{name: "auto-ack consumer", setup: with(1000, consumer{server: "A", rate: 5, auto: true}), want: "0 backlog"},
		{
			name: "acks in batches", setup: with(10_000, consumer{server: "A", prefetch: 100}, *worker("B", 5)),
			every: func(w *world) { ticks++; w.q.consumers[0].rate = int64(ticks % 2 * 100) }, want: "0 backlog",
		},
		{name: "idle standby of a single active consumer", setup: with(5000, *worker("A", 100), consumer{server: "B", standby: true}), want: "0 backlog"},
		{
			name: "reconnecting after a broker restart", setup: with(5000, *worker("A", 100)), minutes: 10, want: "0 backlog, 3 unknown, 4 -unknown",
			at: acts{
				2: func(w *world) { w.q.consumers[0].rate = 0 },
				3: func(w *world) { w.restartBroker(); w.q.consumers, w.noStats = nil, true },
				4: func(w *world) { w.noStats = false },
				6: with(0, *worker("A", 100)),
			},
		},
		{
			name: "a broker restart between two passes", setup: with(5000, hung("A")), minutes: 10, want: "0 backlog",
			at: acts{2: func(w *world) { w.restartBroker(); w.q.consumers = nil }, 4: with(0, *worker("A", 100))},
		},
		{name: "paused", setup: both(with(25), pausing(Target{Glob: "?"}, 10*time.Minute)), minutes: 13, want: "10 resumed backlog, 12 stalled [A] [B]"},
		{
			name: "paused and resumed between two passes", setup: with(25), minutes: 5, want: "0 backlog, 4 stalled [A] [B]",
			at: acts{2: both(pausing(Everything, time.Hour), func(w *world) { w.memory.Resume(Everything, w.now) })},
		},
		{name: "paused, even on sight", rule: `for = "0s"`, setup: both(with(25), pausing(Everything, time.Hour))},
		{name: "a stream", setup: both(with(5000), func(w *world) { w.q.extra["type"] = "stream" }), says: "history"},
		{name: "a stream, with the default spelt out", rule: `when = ".messages>10"`, setup: both(with(5000), func(w *world) { w.q.extra["type"] = "stream" })},
		{name: "a backlog too small for when", setup: with(3), at: acts{20: with(0, fast("A"))}, want: "15 lagging, 20 -lagging", says: "3 messages that nobody has taken for 15m"},
		{name: "a hung consumer holds too few for when", setup: with(0, fast("A"), consumer{server: "B", prefetch: 1}), every: traffic(9), want: "15 lagging", says: "the consumer on B holds 1"},
		{name: "lagging is off", rule: `lagging_after = "0s"`, setup: with(3)},
		{name: "no servers", rule: "servers = []", setup: with(25), want: "0 backlog, 2 stalled", says: "alert only"},
		{name: "the queue is down", setup: both(with(25), func(w *world) { w.q.extra["state"] = "down" }), want: "0 unknown"},
		{name: "null is not less than one", rule: `when = ".consumers < 1"`, setup: func(w *world) { w.noStats = true }, want: "0 unknown", says: "no statistics"},
		{name: "when gives a number", rule: `when = ".messages"`, setup: with(25), want: "0 unknown", says: "gave 25, not true or false"},
		{name: "when loops", rule: `when = "def f: f; f"`, setup: with(25), minutes: 3, want: "0 unknown", says: "ran too long"},
		{name: "a typing error in progress", rule: `progress = ".message_stats.akc"`, setup: with(5000, *worker("A", 10)), want: "0 unknown", says: "did you mean .message_stats.ack?"},
		{name: "progress from a field this broker lacks", rule: `progress = ".backing_queue_status.next_deliver_seq_id"`, setup: with(5000, *worker("A", 10)), want: "0 unknown"},
		{name: "an empty queue with a consumer", rule: `when = "true"`, setup: with(0, fast("A")), want: "0 backlog"},
		{name: "no counters, and the depth falls", setup: both(with(5000, *worker("A", 10), *worker("B", 10)), func(w *world) { w.vhost.NoCounters = true }), want: "0 backlog"},
		{name: "an edit starts the clock again", setup: with(25), minutes: 5, at: acts{2: func(w *world) { w.edit("script", "when = '.messages > 5'\nscript") }}, want: "0 backlog, 4 stalled [A] [B]"},
		{name: "a higher threshold ends a stall", setup: with(25), at: acts{3: func(w *world) { w.edit("script", "when = '.messages > 50'\nlagging_after = '1d'\nscript") }}, want: "0 backlog, 2 stalled [A] [B], 3 -stalled"},
		{name: "the clock steps back", setup: with(25), minutes: 5, at: acts{2: func(w *world) { w.now = w.now.Add(-time.Hour) }}, want: "0 backlog, 4 stalled [A] [B]"},
		{
			name: "unknown is not recovery", setup: with(25), minutes: 14, at: acts{3: brokerFails(true), 10: brokerFails(false)},
			want: "0 backlog, 2 stalled [A] [B], 3 unknown@main, 10 -unknown@main, 11 [A] [B]",
		},
		{
			name: "a restart by hand starts the clock again", setup: with(25), minutes: 4, want: "0 backlog, 3 stalled [A] [B]",
			at: acts{1: func(w *world) {
				watch := w.file.Rules[0].Bind("q")
				ByHand(w.file, &w.memory, watch, w.file.Programs(watch), w.now)
			}},
		},
	})
}

func TestSilence(t *testing.T) {
	const rule = `silent_after = "10m"` + "\n"
	until := func(minutes int, step func(*world)) func(*world) {
		return func(w *world) {
			if minutes--; minutes >= 0 {
				step(w)
			}
		}
	}
	deadLetters := func(w *world) { w.q.ready += 3 }
	runAll(t, []scenario{
		{name: "publisher stopped", rule: rule, setup: with(0, fast("A")), every: until(5, traffic(5)), at: acts{20: traffic(1)}, minutes: 25, want: "14 silent, 20 -silent", says: "nothing has arrived for 10m"},
		{name: "never used", rule: rule, want: "10 silent"},
		{name: "only draining an old backlog", rule: rule, setup: with(2000, *worker("A", 100)), want: "0 backlog, 10 silent, 19 -backlog"},
		{
			name: "draining, with the counters a little behind the depth", rule: rule, setup: with(100), want: "0 backlog, 1 -backlog, 10 silent",
			at: acts{1: func(w *world) { w.q.ready = 0; w.q.count("deliver_get", 40) }, 2: func(w *world) { w.q.count("deliver_get", 60) }},
		},
		{name: "stopped before a broker restart, still stopped after", rule: rule, setup: with(5, fast("A")), at: acts{15: (*world).restartBroker}, want: "10 silent"},
		{name: "a requeue loop is no arrival", rule: rule + "servers = []", setup: with(5, consumer{prefetch: 5, requeues: true}), minutes: 12, want: "10 silent"},
		{name: "auto-ack consumer", rule: rule, setup: with(0, consumer{rate: 100, auto: true}), every: traffic(5)},
		{name: "fed only by dead-lettering", rule: rule, setup: with(0, fast("A")), every: deadLetters},
		{name: "fed only by dead-lettering, beside a hung consumer", rule: rule + "lagging_after = '0s'", setup: with(5, consumer{prefetch: 5}, fast("A")), every: deadLetters},
		{name: "dead-lettering with no consumer", rule: rule + "when = 'false'\nlagging_after = '0s'", every: deadLetters},
		{name: "outside hours", rule: rule + `hours = ["11:00-12:04", "12:20-13:00"]`, want: "26 silent"},
		{name: "outside hours that wrap", rule: rule + `hours = ["20:00-06:00"]`, minutes: 500, want: "490 silent"},
		{name: "outside dates", rule: rule + `dates = ["03-15..10-31"]`, minutes: 740, want: "730 silent"},
		{name: "broker unreadable for an hour, with traffic meanwhile", rule: rule, setup: with(5, fast("A")), minutes: 65, at: acts{1: brokerFails(true), 30: traffic(5), 61: brokerFails(false)}, want: "1 unknown@main, 61 -unknown@main"},
		{
			name: "the same, and the broker forgot the traffic", rule: rule, setup: with(5, fast("A")), minutes: 75, want: "1 unknown@main, 61 -unknown@main, 71 silent",
			at: acts{1: brokerFails(true), 30: traffic(5), 60: (*world).restartBroker, 61: brokerFails(false)},
		},
		{name: "no counters", rule: rule, setup: both(with(0, fast("A")), func(w *world) { w.vhost.NoCounters = true }), every: traffic(5), want: "10 unknown", says: "keeps no counters"},
		{name: "arrivals of one's own", rule: rule + `arrivals = ".message_stats.publish"`, setup: with(0, fast("A")), every: until(5, traffic(5)), want: "14 silent"},
		{name: "next_seq_id on a current broker", rule: rule + `arrivals = ".backing_queue_status.next_seq_id"`, setup: with(0, fast("A")), every: traffic(5), want: "0 unknown"},
	})
}

func TestForwarding(t *testing.T) {
	const rule = `upstream = { broker = "up", queue = "up1" }`
	setup := both(with(0, fast("A")), func(w *world) { w.queue("up1").consumers = []*consumer{worker("", 1000)} })
	up := func(w *world) { w.queue("up1").publish(5) }
	runAll(t, []scenario{
		{name: "forwarded", rule: rule, setup: setup, every: both(up, traffic(5))},
		{name: "nothing to forward", rule: rule, setup: setup},
		{name: "broken, then mended", rule: rule, setup: setup, at: acts{1: both(up, traffic(5)), 2: up, 9: traffic(5)}, want: "4 unforwarded, 9 -unforwarded", says: "up1 (broker up, vhost /) received"},
		{name: "a little late", rule: rule, setup: setup, at: acts{2: up, 3: traffic(5)}},
		{name: "the upstream's statistics come a pass later", rule: rule, setup: setup, at: acts{2: traffic(5), 3: up}},
		{name: "the same at the first pass", rule: rule, setup: setup, at: acts{0: traffic(5), 1: up}},
		{
			name: "the upstream's broker was unreadable", rule: rule, setup: setup, want: "1 unknown@up, 9 -unknown@up",
			at: acts{1: func(w *world) { w.down["up"] = true }, 3: both(up, traffic(5)), 9: func(w *world) { w.down["up"] = false }},
		},
		{name: "the upstream counts one batch in two passes", rule: rule, setup: setup, at: acts{
			2: both(traffic(5), func(w *world) { w.queue("up1").count("publish", 5) }), 3: func(w *world) { w.queue("up1").count("deliver_get", 5) },
		}},
		{name: "the upstream does not exist", rule: rule, want: "0 unknown", says: "it does not exist"},
	})
}

func TestOtherFindings(t *testing.T) {
	const family = "[[rule]]\nmatch = '(?<n>.+)'\nscript = '${n}.sh'\nservers = ['A']\n"
	const shared = "[[rule]]\nmatch = '.+'\nscript = 'all.sh'\nservers = ['A']\n"
	remove := func(w *world) { delete(w.queues, "q") }
	runAll(t, []scenario{
		{name: "an alert", rule: `alerts.alone = ".consumers < 2"`, setup: with(0, fast("A")), at: acts{5: with(0, fast("B"))}, want: "2 alert, 5 -alert", says: "(.consumers is 1)"},
		{name: "an exact rule's queue is missing", setup: remove, at: acts{5: func(w *world) { w.queue("q") }}, want: "0 missing, 5 -missing"},
		{name: "a matched queue is missed for a day", rules: family, minutes: 1500, at: acts{5: remove}, want: "5 missing, 1445 -missing unprotected@all"},
		{name: "a temporary queue is not missed", rules: family, setup: func(w *world) { w.q.extra["auto_delete"] = true; w.queue("r") }, at: acts{5: remove}},
		{name: "a stalled queue is deleted", setup: with(25), at: acts{3: remove}, want: "0 backlog, 2 stalled [A] [B], 3 -stalled missing"},
		{name: "a stalled queue loses its rule", setup: with(25), at: acts{3: func(w *world) { w.edit("script", "enabled = false\nscript") }}, want: "0 backlog, 2 stalled [A] [B], 3 -stalled unprotected@all", says: "no longer watched"},
		{name: "a name that is not safe", rules: family, setup: func(w *world) { w.queue("x;y").publish(99) }, want: "0 unknown@x;y"},
		{name: "two queues share a program", rules: shared, setup: both(with(25), func(w *world) { w.queue("r").publish(25) }), minutes: 3, want: "0 backlog backlog@r, 2 stalled stalled@r [A]"},
		{
			name: "a restart for one queue starts the other's clock", rules: shared, setup: with(100, hung("A")), minutes: 5, at: acts{1: func(w *world) { w.queue("r").publish(25) }},
			want: "0 backlog, 1 backlog@r, 2 stalled [A], 3 -stalled, 4 stalled@r [A]@r",
		},
		{name: "a program that also serves a paused queue", rules: shared, setup: both(with(25), func(w *world) { w.queue("r") }, pausing(Target{Glob: "r"}, 10*time.Minute)), minutes: 13, want: "0 backlog, 2 stalled, 10 resumed, 12 [A]", says: "serves r, which is paused"},
	})
}

func TestCapIsSharedFairly(t *testing.T) {
	w := newWorld(t, "max_restarts = 4\n"+header+"[[rule]]\nmatch = '(?<n>a.+)'\nscript = '${n}'\nservers = ['A']\n[[rule]]\nmatch = '(?<n>b.+)'\nscript = '${n}'\nservers = ['B']")
	for _, name := range strings.Fields("a1 a2 a3 a4 a5 a6 a7 b1 b2") {
		w.queue(name).publish(25)
	}
	var order []string
	held := 0
	for range 6 {
		outcome := w.pass()
		for _, restart := range outcome.Restarts {
			order = append(order, restart.Script)
		}
		for _, alert := range outcome.Alerts {
			if alert.Event.Event == journal.Held {
				held++
			}
		}
		w.now = w.now.Add(time.Minute)
	}
	if got, want := strings.Join(order, " "), "a1 b1 a2 b2 a3 a4 a5 a6 a7 b1 a1 b2 a2 a3 a4 a5"; got != want || held != 1 {
		t.Errorf("restarted %s with %d held alerts\n     want %s with 1", got, held, want)
	}
}

func TestUnknownAlertsOnlyIfItLasts(t *testing.T) {
	for minutes, want := range map[int]string{2: "", 3: "unknown -unknown"} {
		w := newWorld(t, header+"[[rule]]\nqueue = 'q'\nscript = 'q.sh'")
		var got []string
		for minute := range 6 {
			w.noStats = minute < minutes
			for _, alert := range w.pass().Alerts {
				got = append(got, brief(alert.Event))
			}
			w.now = w.now.Add(time.Minute)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("unknown for %d passes alerted %q, want %q", minutes, got, want)
		}
	}
}

func TestPauseGlobs(t *testing.T) {
	for glob, want := range map[string]bool{`a/[b]\*`: true, `*`: true, `a?[b]*`: true, `a/[b]`: false, `A*`: false, `a/b*`: false} {
		if got := (&Pause{Target: Target{Glob: glob}}).Covers(rules.ID{Name: "a/[b]\\x\ny"}); got != want {
			t.Errorf("%s covers: %v", glob, got)
		}
	}
}

func TestPauseDoesNotClearABrokerAlert(t *testing.T) {
	w := newWorld(t, strings.Replace(header, "2m", "0s", 1)+"[[rule]]\nqueue = 'q'\nscript = 'q.sh'")
	w.down["main"] = true
	w.pass()
	pausing(Everything, time.Hour)(w)
	if outcome := w.pass(); len(outcome.General) != 1 || len(outcome.Open)+len(outcome.Alerts)+len(outcome.Failures) != 0 {
		t.Errorf("%+v", outcome)
	}
}

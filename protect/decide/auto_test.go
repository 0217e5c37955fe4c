package decide

import (
	"testing"
	"time"

	"protect/protect/journal"
	"protect/protect/reading"
)

// tasks makes the first consumer finish so many at a time, after that long. A restart begins them again.
func tasks(minutes int, atOnce int64, until int) func(*world) {
	now, began, channel := -1, 0, 0
	return func(w *world) {
		now++
		c := w.q.consumers[0]
		if c.channel != channel {
			channel, began = c.channel, now
		}
		c.rate = 0
		if now-began >= minutes && now < until {
			c.rate, began = atOnce, now
		}
	}
}

func TestAutoFor(t *testing.T) {
	const rule = auto + "servers = ['A']\nlagging_after = '0s'\n"
	const never = 1000
	celery := consumer{server: "A", rate: 8, prefetch: 32, celery: true}
	quickFor := func(minutes int, then func(*world)) func(*world) {
		return func(w *world) {
			if minutes--; minutes >= 0 {
				w.q.publish(30)
			} else {
				then(w)
			}
		}
	}
	runAll(t, []scenario{
		{name: "no consumer", rule: rule, setup: with(25), minutes: 3, want: "0 backlog, 2 stalled [A]"},
		{name: "a requeue loop", rule: rule, setup: with(25, consumer{server: "A", prefetch: 5, requeues: true}), minutes: 3, want: "0 backlog, 2 stalled [A]"},
		{name: "a holder whose pace is not known", rule: rule, setup: with(25, hung("A")), minutes: 31, want: "0 backlog, 30 stalled [A]", says: "its pace is not known yet"},
		{
			name: "a poller with auto-ack may be in a task", rule: rule, setup: both(with(25), func(w *world) { w.q.deliver(&consumer{}, "get_no_ack", 1) }),
			minutes: 31, want: "0 backlog, 30 stalled [A]",
		},
		{name: "a quick decoder", rule: rule, setup: with(0, fast("A")), every: traffic(30), at: acts{5: hang(0)}, minutes: 8, want: "5 backlog, 7 stalled [A]"},
		{
			name: "one that gets a message a minute", rule: rule, setup: with(0, fast("A")), every: traffic(1), at: acts{15: both(hang(0), traffic(20))},
			minutes: 18, want: "15 backlog, 17 stalled [A]",
		},
		{
			name: "a quick Celery worker", rule: rule, setup: with(0, consumer{server: "A", rate: 100, prefetch: 8, celery: true}), every: traffic(30),
			at: acts{5: hang(0)}, minutes: 8, want: "5 backlog, 7 stalled [A]",
		},
		{
			name: "an idle Celery pool that takes 16 long tasks at once is not quick", rule: rule, setup: with(0, consumer{server: "A", rate: 16, prefetch: 64, celery: true}),
			at: acts{2: traffic(16), 30: traffic(200), 31: hang(0)}, minutes: 55, want: "30 backlog",
		},
		{
			name: "an auto-ack consumer that has filled its buffer is not quick", rule: rule, setup: with(0, consumer{server: "A", rate: 500, auto: true}),
			at: acts{2: traffic(400), 5: both(traffic(900), hang(0))}, minutes: 36, want: "5 backlog, 35 stalled [A]",
		},
		{
			name: "one that has died is", rule: rule, setup: with(0, consumer{server: "A", rate: 500, auto: true}),
			at: acts{2: traffic(400), 5: both(traffic(900), dropped(0))}, minutes: 8, want: "5 backlog, 7 stalled [A]",
		},
		{name: "tasks of 5 minutes", rule: rule, setup: with(5000, celery), every: tasks(5, 8, never), minutes: 200, want: "0 backlog"},
		{name: "they hang", rule: rule, setup: with(5000, celery), every: tasks(5, 8, 31), minutes: 50, want: "0 backlog, 45 stalled [A]", says: "it has paused for 5m"},
		{name: "tasks of 20 minutes", rule: rule, setup: with(5000, celery), every: tasks(20, 8, never), minutes: 300, want: "0 backlog"},
		{name: "they hang too", rule: rule, setup: with(5000, celery), every: tasks(20, 8, 61), minutes: 125, want: "0 backlog, 120 stalled [A]"},
		{
			name: "one wrong restart teaches a quick queue its long tasks", rule: rule, setup: with(0, fast("A")), at: acts{5: traffic(500)},
			every: quickFor(5, tasks(5, 1, never)), minutes: 120, want: "5 backlog, 7 stalled [A], 13 -stalled backlog",
		},
		{
			name: "a pause during maintenance teaches nothing", rule: rule, setup: with(0, fast("A")), every: traffic(30), minutes: 33,
			at:   acts{5: both(hang(0), pausing(Everything, 15*time.Minute)), 19: func(w *world) { w.q.consumers[0].rate = 1000 }, 30: hang(0)},
			want: "20 resumed, 30 backlog, 32 stalled [A]",
		},
		{
			name: "nor does one that a person ends with a restart", rule: rule + "restart = false\ncooldown = '1h'", setup: with(0, fast("A")), every: traffic(30), minutes: 93,
			at:   acts{5: hang(0), 19: func(w *world) { w.q.reconnect(w.q.consumers[0]); w.q.consumers[0].rate = 1000 }, 90: hang(0)},
			want: "5 backlog, 7 stalled would_restart, 19 -stalled, 90 backlog, 92 stalled would_restart",
		},
		{
			name: "a hang that comes back after every restart", rule: rule, setup: with(0, fast("A")), every: quickFor(5, both(traffic(30), hangsAfterAMinute)), minutes: 65,
			want: "5 backlog, 7 stalled [A], 8 -stalled backlog, 14 stalled [A], 15 -stalled backlog, 33 stalled [A], 34 -stalled backlog, 44 not_helping, 64 stalled [A]",
		},
	})
}

// A listing has no counters for an empty queue, so the passes never see it work.
func TestAQueueThatIsUsuallyEmptyIsKnownFromTheBrokersSamples(t *testing.T) {
	for name, c := range map[string]struct {
		done int64
		want time.Duration
	}{"quick": {600, 2 * time.Minute}, "hardly used": {2, 30 * time.Minute}} {
		w := newWorld(t, header+matched+auto)
		with(50, hung("A"))(w)
		w.q.counters["ack"], w.q.counters["deliver_get"] = c.done, c.done
		w.q.work()
		began, asked := w.now, 0
		for {
			readings := w.readings()
			place := w.file.Places()[0]
			if need, _ := WantsOf(w.file, &w.memory, w.now)[place].Need("q"); need.Past == reading.OwnPast {
				asked++
				queue := readings[place].Queues["q"]
				for age := int64(60); age > 3; age-- {
					done := c.done * (60 - age) / 56
					past := reading.Queue{Counters: &reading.Counters{Acked: done, Delivered: done}}
					queue.Past = append(queue.Past, reading.Moment{Age: time.Duration(age) * time.Minute, Queue: past})
				}
				readings[place].Queues["q"] = queue
			}
			if Pass(w.file, &w.memory, readings, w.now).Reports[0].Verdict == journal.Stalled {
				break
			}
			w.now = w.now.Add(time.Minute)
		}
		if took := w.now.Sub(began); took != c.want || asked != 1 {
			t.Errorf("%s: stalled after %v, having asked for the samples %d times", name, took, asked)
		}
	}
}

func TestExplainChangesNothing(t *testing.T) {
	w := newWorld(t, header+matched)
	with(50, fast("A"), hung("B"))(w)
	w.minute()
	w.minute()
	before := string(w.stored())
	report := Explain(w.file, &w.memory, w.file.Rules[0].Bind("q"), w.readings(), w.now)
	if after := string(w.stored()); after != before {
		t.Errorf("before: %s\n after: %s", before, after)
	}
	if ran := w.pass().Reports[0]; report.Action != "restart B" || report.Action != ran.Action || report.Reason != ran.Reason {
		t.Errorf("explained %q and %q, but the pass said %q and %q", report.Reason, report.Action, ran.Reason, ran.Action)
	}
}

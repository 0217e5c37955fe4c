package decide

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"protect/protect/journal"
	"protect/protect/rules"
	"protect/protect/testkit/lab"
)

// consumer is a simulated consumer.
type consumer struct {
	server              string
	rate, prefetch      int64 // a rate of 0 is a hang
	auto, requeues      bool
	standby, sharesChan bool
	held, acks          int64
	channel             int
}

func worker(server string, rate int64) *consumer {
	return &consumer{server: server, rate: rate, prefetch: 20}
}

// queue is a simulated queue.
type queue struct {
	ready     int64
	returned  int64 // of ready, those delivered before
	counters  map[string]int64
	consumers []*consumer
	extra     map[string]any
}

func (q *queue) count(counter string, n int64) {
	if n > 0 {
		q.counters[counter] += n
	}
}

func (q *queue) publish(n int64) { q.ready += n; q.count("publish", n) }

func (q *queue) deliver(counter string, most int64) int64 {
	n := max(0, min(most, q.ready))
	q.count("redeliver", min(n, q.returned))
	q.ready, q.returned = q.ready-n, max(0, q.returned-n)
	q.count("deliver_get", n)
	q.count(counter, n)
	return n
}

// work is one minute of the consumers' lives. The hung ones fill their prefetch first.
func (q *queue) work() {
	for _, c := range q.consumers {
		if c.rate == 0 && !c.standby {
			c.held += q.deliver("deliver", c.prefetch-c.held)
		}
	}
	for _, c := range q.consumers {
		switch {
		case c.standby:
		case c.requeues:
			q.count("deliver_get", 1000*c.held)
			q.count("redeliver", 1000*c.held)
		case c.auto:
			q.deliver("deliver_no_ack", c.rate)
		case c.rate > 0:
			c.held += q.deliver("deliver", c.rate+c.prefetch-c.held)
			done := min(c.rate, c.held)
			c.held, c.acks = c.held-done, c.acks+done
			q.count("ack", done)
		}
	}
}

func (q *queue) reconnect(c *consumer) {
	q.ready, q.returned = q.ready+c.held, q.returned+c.held
	c.held, c.acks, c.channel = 0, 0, c.channel+1
}

// world is brokers, servers and a clock, with protect running in it.
type world struct {
	t        *testing.T
	text     string
	file     *rules.File
	memory   Memory
	now      time.Time
	queues   map[string]*queue // on the broker "up" if the name starts with "up", else on "main"
	q        *queue            // the one named q
	heals    bool              // a restart cures a hung consumer
	down     map[string]bool   // brokers
	noStats  bool
	noTag    bool
	inMemory bool     // for speed, leave out the trip through JSON
	snapshot Snapshot // settings that every snapshot starts from
}

const header = `timezone = "Asia/Shanghai"
[broker.main]
[broker.up]
[defaults]
broker = "main"
servers = ["A", "B"]
path = "/exec"
`

var shanghai, _ = time.LoadLocation("Asia/Shanghai")

func newWorld(t *testing.T, text string) *world {
	w := &world{t: t, now: time.Date(2027, 3, 14, 12, 0, 0, 0, shanghai), queues: map[string]*queue{}, down: map[string]bool{}, heals: true}
	w.q = w.queue("q")
	w.load(text)
	return w
}

func (w *world) load(text string) {
	var err error
	w.text = text
	w.file, err = rules.Parse("rules.toml", "/etc", text)
	lab.Must(w.t, err)
}

func (w *world) edit(old, replacement string) { w.load(strings.Replace(w.text, old, replacement, 1)) }

func (w *world) queue(name string) *queue {
	if w.queues[name] == nil {
		w.queues[name] = &queue{counters: map[string]int64{}, extra: map[string]any{}}
	}
	return w.queues[name]
}

func (w *world) restartBroker() {
	for _, q := range w.queues {
		for _, c := range q.consumers {
			q.reconnect(c)
		}
		clear(q.counters)
	}
}

func (w *world) show(name string, q *queue) Queue {
	shown := Queue{JSON: map[string]any{"name": name, "durable": true, "type": "classic", "state": "running"}}
	var held int64
	for i, c := range q.consumers {
		held += c.held
		seen := Consumer{Channel: fmt.Sprint(i, "-", c.channel), Peer: "10.0.0.9", Standby: c.standby}
		if c.server != "" {
			seen.Servers = []string{c.server}
		}
		if !w.noTag {
			seen.Visible, seen.Alone, seen.Held, seen.Acks = true, !c.sharesChan, c.held, c.acks
		}
		shown.Consumers = append(shown.Consumers, seen)
	}
	if !w.noStats {
		maps.Copy(shown.JSON, map[string]any{
			"messages": float64(q.ready + held), "messages_ready": float64(q.ready),
			"messages_unacknowledged": float64(held), "consumers": float64(len(q.consumers)),
		})
	}
	if len(q.counters) > 0 && !w.noStats && !w.snapshot.NoCounters {
		stats := map[string]any{}
		for counter, n := range q.counters {
			stats[counter] = float64(n)
		}
		shown.JSON["message_stats"] = stats
	}
	maps.Copy(shown.JSON, q.extra)
	return shown
}

func (w *world) snapshots() Snapshots {
	all := Snapshots{}
	for _, broker := range []string{"main", "up"} {
		s := w.snapshot
		s.Queues = map[string]Queue{}
		for name, q := range w.queues {
			if strings.HasPrefix(name, "up") == (broker == "up") {
				s.Queues[name] = w.show(name, q)
			}
		}
		if w.down[broker] {
			s = Snapshot{Err: errors.New("connection refused")}
		}
		all[rules.Place{Broker: broker, Vhost: "/"}] = &s
	}
	return all
}

// pass lets the consumers work, then runs protect, whose memory goes through its stored form.
func (w *world) pass() Outcome {
	for _, q := range w.queues {
		q.work()
	}
	outcome := Pass(w.file, &w.memory, w.snapshots(), w.now)
	if !w.inMemory {
		stored := w.stored()
		w.memory = Memory{}
		lab.Must(w.t, json.Unmarshal(stored, &w.memory))
	}
	for _, restart := range outcome.Restarts {
		for _, name := range append(restart.Notice.Shared, restart.Notice.Queue) {
			for _, c := range w.queues[name].consumers {
				if c.server == restart.Server {
					if w.queues[name].reconnect(c); w.heals {
						c.rate, c.requeues = 1000, false
					}
				}
			}
		}
	}
	return outcome
}

func (w *world) stored() []byte {
	stored, err := json.Marshal(w.memory)
	lab.Must(w.t, err)
	return stored
}

func logged(outcome Outcome) []journal.Event {
	events := outcome.Events
	for _, restart := range outcome.Restarts {
		events = append(events, restart.Notice.Event)
	}
	return events
}

package decide

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"protect/protect/journal"
	"protect/protect/reading"
	"protect/protect/rules"
	"protect/protect/testkit/lab"
)

// consumer is a simulated consumer.
type consumer struct {
	server         string // whose script restarts it
	address        string // the server that it seems to be on, if that is another
	rate, prefetch int64  // a rate of 0 is a hang
	auto, requeues bool
	rejects        bool // for good
	standby        bool
	celery         bool
	later          int64  // of held, tasks that are due later
	uncounted      bool   // as with MQTT
	session        bool   // it is uncounted, but its session shows its work
	perJob         bool   // it opens a channel of the same name for each job
	shares         string // the name of a channel that it shares with consumers of other queues
	immortal       bool   // no script stops it

	held     int64
	counters map[string]int64
	channel  int
}

const unlimited = 1 << 40

func worker(server string, rate int64) *consumer {
	return &consumer{server: server, rate: rate, prefetch: 20}
}

// queue is a simulated queue.
type queue struct {
	ready     int64
	returned  int64 // of ready, those delivered before
	counters  map[string]int64
	consumers []*consumer
	dropped   []*consumer // a restart brings them back
	dead      int64       // dead letters that cannot leave
	extra     map[string]any
	series    string
}

func (q *queue) count(counter string, n int64) { q.countFor(&consumer{}, counter, n) }

func (q *queue) countFor(c *consumer, counter string, n int64) {
	if c.counters == nil {
		c.counters = map[string]int64{}
	}
	c.counters[counter] += n
	if n > 0 && !c.uncounted {
		q.counters[counter] += n
	}
}

func (q *queue) publish(n int64) { q.ready += n; q.count("publish", n) }

func (q *queue) deliver(c *consumer, counter string, most int64) int64 {
	n := max(0, min(most, q.ready))
	q.countFor(c, "redeliver", min(n, q.returned))
	q.ready, q.returned = q.ready-n, max(0, q.returned-n)
	q.countFor(c, "deliver_get", n)
	q.countFor(c, counter, n)
	return n
}

// work is one minute of the consumers' lives. The hung ones fill their prefetch first.
func (q *queue) work() {
	for _, c := range q.consumers {
		if c.rate == 0 && !c.standby {
			c.held += q.deliver(c, "deliver", c.prefetch+c.later-c.held)
		}
	}
	for _, c := range q.consumers {
		switch {
		case c.standby:
		case c.requeues:
			q.countFor(c, "deliver_get", 1000*c.held)
			q.countFor(c, "redeliver", 1000*c.held)
		case c.auto:
			q.deliver(c, "deliver_no_ack", c.rate)
		case c.rate > 0:
			c.held += q.deliver(c, "deliver", c.rate+c.prefetch+c.later-c.held)
			done := min(c.rate, c.held-c.later)
			c.held -= done
			if !c.rejects {
				q.countFor(c, "ack", done)
			}
		}
		if c.perJob {
			c.counters = map[string]int64{"deliver_get": c.held}
		}
	}
}

func (q *queue) reconnect(c *consumer) {
	q.ready += c.held
	q.returned += c.held
	c.held, c.counters = 0, nil
	c.channel++
}

// drop is the broker closing the connection of a consumer that has missed its heartbeats.
func (q *queue) drop(c *consumer) {
	q.reconnect(c)
	q.consumers = slices.DeleteFunc(q.consumers, func(other *consumer) bool { return other == c })
	q.dropped = append(q.dropped, c)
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
	inMemory bool                 // for speed, leave out the trip through JSON
	vhost    reading.Vhost        // settings that every reading starts from
	result   func(Restart) Result // of each script; nil is success
	troubles []Trouble
}

const header = `timezone = "Asia/Shanghai"
[broker.main]
[broker.up]
[defaults]
broker = "main"
servers = ["A", "B"]
path = "/exec"
for = "2m"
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

func statsOf(counters map[string]int64) reading.Object {
	stats := reading.Object{}
	for counter, n := range counters {
		stats[counter] = float64(n)
	}
	return reading.Object{"message_stats": stats}
}

func (w *world) show(name string, q *queue) reading.Queue {
	object := reading.Object{"name": name, "durable": true, "type": "classic", "state": "running"}
	var held int64
	var consumers []reading.Consumer
	for i, c := range q.consumers {
		held += c.held
		consumers = append(consumers, w.showConsumer(i, c))
	}
	if !w.noStats {
		maps.Copy(object, reading.Object{
			"messages": float64(q.ready + held + q.dead), "messages_ready": float64(q.ready),
			"messages_unacknowledged": float64(held), "consumers": float64(len(q.consumers)),
		})
	}
	if len(q.counters) > 0 && !w.noStats && !w.vhost.NoCounters {
		maps.Copy(object, statsOf(q.counters))
	}
	maps.Copy(object, q.extra)
	shown := reading.FromJSON(object, !w.vhost.NoCounters)
	if shown.Counters != nil {
		shown.Counters.Series = q.series
	}
	shown.Consumers, shown.ConsumersRead = consumers, true
	return shown
}

func (w *world) showConsumer(i int, c *consumer) reading.Consumer {
	name := fmt.Sprint(cmp.Or(c.shares, fmt.Sprint(c.server, i)), "-", c.channel)
	seen := reading.Consumer{ID: name, Peer: "10.0.0.9", Standby: c.standby, AutoAck: c.auto, Uncounted: c.uncounted}
	if server := cmp.Or(c.address, c.server); server == "A" || server == "B" {
		seen.Servers, seen.Peer = []string{server}, "10.0.0."+server
	}
	if c.celery {
		seen.Client = reading.Celery
	}
	if w.noTag || w.vhost.NoCounters || c.uncounted && !c.session {
		return seen
	}
	seen.Channel = &reading.Channel{Name: name, Held: c.held, Counters: reading.CountersOf(statsOf(c.counters))}
	if c.session {
		seen.Channel.Acked = 0
	}
	if c.shares == "" {
		return seen
	}
	seen.Channel.Shared, seen.Channel.Held = true, 0
	total := map[string]int64{}
	for _, q := range w.queues {
		for _, other := range q.consumers {
			if other.shares == c.shares {
				seen.Channel.Held += other.held
				for counter, n := range other.counters {
					total[counter] += n
				}
			}
		}
	}
	seen.Channel.Counters = reading.CountersOf(statsOf(total))
	return seen
}

func (w *world) readings() Readings {
	all := Readings{}
	for _, broker := range []string{"main", "up"} {
		vhost := w.vhost
		vhost.Queues = map[string]reading.Queue{}
		for name, q := range w.queues {
			if strings.HasPrefix(name, "up") == (broker == "up") {
				vhost.Queues[name] = w.show(name, q)
			}
		}
		if w.down[broker] {
			vhost = reading.Vhost{Err: errors.New("connection refused")}
		}
		all[rules.Place{Broker: broker, Vhost: "/"}] = &vhost
	}
	return all
}

// pass lets the consumers work, then runs protect, whose memory goes through its stored form.
func (w *world) pass() Outcome {
	for _, q := range w.queues {
		q.work()
	}
	outcome := Pass(w.file, &w.memory, w.readings(), w.now, w.troubles...)
	results := make([]Result, len(outcome.Restarts))
	for i, restart := range outcome.Restarts {
		if w.result != nil {
			results[i] = w.result(restart)
		}
		if results[i].Failure == "" {
			w.runScript(restart)
		} else {
			outcome.Restarts[i].Notice.Event.Event = journal.RestartFailed
		}
	}
	w.memory.Record(outcome.Restarts, results)
	if !w.inMemory {
		stored := w.stored()
		w.memory = Memory{}
		lab.Must(w.t, json.Unmarshal(stored, &w.memory))
	}
	return outcome
}

// minute is a pass, and the minute until the next.
func (w *world) minute() Outcome {
	outcome := w.pass()
	w.now = w.now.Add(time.Minute)
	return outcome
}

func (w *world) runScript(restart Restart) {
	for _, name := range append(restart.Notice.Shared, restart.Notice.Queue) {
		q := w.queues[name]
		q.dropped = slices.DeleteFunc(q.dropped, func(c *consumer) bool {
			comesBack := w.heals && c.server == restart.Server
			if comesBack {
				q.consumers = append(q.consumers, c)
			}
			return comesBack
		})
		for _, c := range q.consumers {
			if c.server != restart.Server || c.immortal {
				continue
			}
			q.reconnect(c)
			if w.heals {
				c.rate, c.requeues, c.later = 1000, false, 0
			}
		}
	}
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

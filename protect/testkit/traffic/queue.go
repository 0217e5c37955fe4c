package traffic

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"protect/protect/reading"
)

// Workers is how a queue is consumed. Each worker is on a server of its own.
type Workers struct {
	Count    int
	Pool     int  // tasks that one worker runs at a time
	Prefetch int  // messages that one worker may hold; zero is any number
	EarlyAck bool // a task is acknowledged when it starts, which is Celery's default
	Client   string
	Task     Lengths
}

// Celery is a number of Celery workers with the default prefetch.
func Celery(count, pool int, earlyAck bool, task Lengths) Workers {
	return Workers{Count: count, Pool: pool, Prefetch: 4 * pool, EarlyAck: earlyAck, Client: reading.Celery, Task: task}
}

// Server names the server of a worker.
func Server(worker int) string { return fmt.Sprintf("w%d", worker+1) }

// Queue plays a queue and its workers, and shows them as a broker would.
type Queue struct {
	Workers
	chance   *rand.Rand
	now      time.Time
	coming   []time.Time
	workers  []*worker
	turn     int   // the worker that is offered the next message
	ready    int64 // including those that have come back
	returned int64
	counters reading.Counters
	history  []state // of the last hour
}

type worker struct {
	connections int
	counters    reading.Counters
	reserved    int64       // delivered and not started
	ends        []time.Time // of the running tasks
	hung        bool
}

type state struct {
	at          time.Time
	ready, held int64
	counters    reading.Counters
}

// NewQueue returns an empty queue at the given moment, whose messages will arrive as listed.
func NewQueue(chance *rand.Rand, workers Workers, now time.Time, arrivals []time.Time) *Queue {
	q := &Queue{Workers: workers, chance: chance, now: now, coming: arrivals, history: []state{{}}}
	for range workers.Count {
		q.workers = append(q.workers, &worker{})
	}
	return q
}

// Run lets time pass.
func (q *Queue) Run(until time.Time) {
	for {
		finisher, task, at := q.nextEnd(until)
		switch {
		case len(q.coming) > 0 && q.coming[0].Before(at):
			q.now = q.coming[0]
			q.coming = q.coming[1:]
			q.ready++
			q.counters.Published++
		case finisher != nil:
			q.now = at
			finisher.ends = slices.Delete(finisher.ends, task, task+1)
			if !q.EarlyAck {
				q.acknowledge(finisher)
			}
		default:
			q.now = until
			return
		}
		q.settle()
	}
}

func (q *Queue) nextEnd(until time.Time) (finisher *worker, task int, at time.Time) {
	at = until
	for _, w := range q.workers {
		for i, end := range w.ends {
			if !w.hung && end.Before(at) {
				finisher, task, at = w, i, end
			}
		}
	}
	return finisher, task, at
}

// settle starts and delivers all that can be, each worker in its turn.
func (q *Queue) settle() {
	for _, w := range q.workers {
		q.start(w)
	}
	for full := 0; q.ready > 0 && full < len(q.workers); q.turn++ {
		w := q.workers[q.turn%len(q.workers)]
		if q.Prefetch > 0 && q.heldBy(w) >= int64(q.Prefetch) {
			full++
			continue
		}
		full = 0
		q.deliver(w)
		q.start(w)
	}
	for len(q.history) > 1 && q.now.Sub(q.history[1].at) > time.Hour {
		q.history = q.history[1:]
	}
	q.history = append(q.history, state{at: q.now, ready: q.ready, held: q.held(), counters: q.counters})
}

func (q *Queue) deliver(w *worker) {
	q.ready--
	w.reserved++
	q.counters.Delivered++
	w.counters.Delivered++
	if q.returned > 0 {
		q.returned--
		q.counters.Redelivered++
		w.counters.Redelivered++
	}
}

func (q *Queue) start(w *worker) {
	for !w.hung && w.reserved > 0 && len(w.ends) < q.Pool {
		w.reserved--
		w.ends = append(w.ends, q.now.Add(q.Task(q.chance)))
		if q.EarlyAck {
			q.acknowledge(w)
		}
	}
}

func (q *Queue) acknowledge(w *worker) {
	q.counters.Acked++
	w.counters.Acked++
}

func (q *Queue) heldBy(w *worker) int64 {
	if q.EarlyAck {
		return w.reserved
	}
	return w.reserved + int64(len(w.ends))
}

func (q *Queue) held() (held int64) {
	for _, w := range q.workers {
		held += q.heldBy(w)
	}
	return held
}

// Messages is the depth of the queue.
func (q *Queue) Messages() int64 { return q.ready + q.held() }

// Hang makes a worker do nothing more until it is restarted. It stays connected.
func (q *Queue) Hang(worker int) { q.workers[worker].hung = true }

// Hung reports whether a worker hangs.
func (q *Queue) Hung(worker int) bool { return q.workers[worker].hung }

// Restart replaces a worker. Its tasks are killed, and what it held comes back.
func (q *Queue) Restart(worker int) {
	q.disconnect(q.workers[worker])
	q.workers[worker].hung = false
	q.settle()
}

// RestartBroker loses the counters and the samples. The workers connect again, and begin their tasks anew.
func (q *Queue) RestartBroker() {
	for _, w := range q.workers {
		q.disconnect(w)
	}
	q.counters = reading.Counters{}
	q.history = []state{{}}
	q.settle()
}

func (q *Queue) disconnect(w *worker) {
	q.ready += q.heldBy(w)
	q.returned += q.heldBy(w)
	*w = worker{connections: w.connections + 1, hung: w.hung}
}

// Read shows the queue and its consumers and, if asked, the broker's samples of the last hour.
func (q *Queue) Read(withPast bool) reading.Queue {
	shown := q.show(q.history[len(q.history)-1])
	shown.ConsumersRead = true
	for i, w := range q.workers {
		name := fmt.Sprintf("%s:%d", Server(i), w.connections)
		shown.Consumers = append(shown.Consumers, reading.Consumer{
			ID: name, ChannelName: name, Connection: name, Client: q.Client, Peer: Server(i), Servers: []string{Server(i)},
			Channel: &reading.Channel{Name: name, Held: q.heldBy(w), Counters: w.counters},
		})
	}
	if withPast {
		shown.Past = q.samples()
	}
	return shown
}

func (q *Queue) show(s state) reading.Queue {
	return reading.Queue{
		Messages: s.ready + s.held, Ready: s.ready, Held: s.held, Subscribed: int64(q.Count), Counters: &s.counters,
	}
}

func (q *Queue) samples() (past []reading.Moment) {
	history := q.history
	for age := time.Hour; age > 0; age -= sampleStep(age) {
		for len(history) > 1 && !history[1].at.After(q.now.Add(-age)) {
			history = history[1:]
		}
		past = append(past, reading.Moment{Age: age, Queue: q.show(history[0])})
	}
	return past
}

// sampleStep is how far apart RabbitMQ's samples of that age are by default.
func sampleStep(age time.Duration) time.Duration {
	if age > 10*time.Minute {
		return time.Minute
	}
	return 5 * time.Second
}

package decide

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"protect/protect/reading"
	"protect/protect/rules"
	made "protect/protect/testkit/traffic"
)

var (
	workerRuns = flag.Int("queues", 0, "print wrong restarts and delays for this many queues of each kind")
	firstSeed  = flag.Int("seed", 1, "the seed of the first queue")
)

// taskKind is a length of task, of which all other things about a queue are drawn by chance.
type taskKind struct {
	name    string
	length  time.Duration // the mean
	lengths made.Lengths
}

func varying(length time.Duration) made.Lengths { return made.Uniform(length/2, length*3/2) }

func constant(length time.Duration) made.Lengths { return made.Uniform(length, length+time.Second) }

var taskKinds = []taskKind{
	{"quick decoder", 200 * time.Millisecond, made.Exponential(200 * time.Millisecond)},
	{"5 minutes", 5 * time.Minute, constant(5 * time.Minute)},
	{"2.5 to 7.5 minutes", 5 * time.Minute, varying(5 * time.Minute)},
	{"20 minutes", 20 * time.Minute, constant(20 * time.Minute)},
	{"10 to 30 minutes", 20 * time.Minute, varying(20 * time.Minute)},
}

func pick[T any](chance *rand.Rand, choices ...T) T { return choices[chance.IntN(len(choices))] }

func (k taskKind) workers(chance *rand.Rand) made.Workers {
	workers := made.Celery(pick(chance, 1, 1, 2, 3, 4), pick(chance, 1, 1, 2, 4, 8, 16), pick(chance, true, false), k.lengths)
	switch chance.IntN(4) {
	case 0: // Celery with a prefetch multiplier of 1
		workers.Prefetch = workers.Pool
	case 1:
		workers.Client = "pika"
		workers.Prefetch = pick(chance, workers.Pool, 2*workers.Pool, 20, 250, 0)
		workers.Pool = min(workers.Pool, max(workers.Prefetch, 1))
	}
	return workers
}

func (k taskKind) load(chance *rand.Rand, workers made.Workers) (name string, feed made.Feed) {
	if k.length < time.Second {
		gap := pick(chance, 2*time.Second, 10*time.Second, 30*time.Second)
		if chance.IntN(2) == 0 {
			return "bursts", made.Every(5*time.Minute, time.Minute).Bursts(60, 5*time.Second)
		}
		return "every " + gap.String(), made.Random(gap)
	}
	places := workers.Count * workers.Pool
	gap := k.length / time.Duration(places) // that keeps all places just busy
	switch chance.IntN(5) {
	case 0:
		return "light", made.Random(gap * 3)
	case 1:
		return "steady", made.Random(gap * 10 / 9)
	case 2:
		return "overloaded", made.Random(gap * 2 / 3)
	case 3:
		return "bursts", made.Random(k.length*16).Bursts(20*places, 10*time.Second)
	}
	return "light with bursts", made.Merge(made.Random(gap*3), made.Random(k.length*24).Bursts(20*places, time.Minute))
}

// ordeal is what happened to a queue that worked for some time, until one of its workers or all of them hung.
type ordeal struct {
	about     string
	hours     float64
	wrong     []string      // the reasons for restarts of workers that did not hang
	delay     time.Duration // from when the hang and a backlog were both there
	missed    bool
	restarted bool
}

func (k taskKind) endure(t *testing.T, seed int, rule string) ordeal {
	const patience = 3 * time.Hour
	chance := made.Seeded(seed)
	workers := k.workers(chance)
	load, feed := k.load(chance, workers)
	firstPass := dayAt(0, 12)
	from := firstPass.Add(-pick(chance, 0, 3*time.Hour))
	hangAt := firstPass.Add(pick(chance, time.Hour, 4*time.Hour, 24*time.Hour)).Add(made.Uniform(0, time.Hour)(chance))
	hanging := pick(chance, 1, workers.Count)
	end := hangAt.Add(2 * made.Day)
	s := newRig(t, rule, workers, seed, from, feed(chance, from, end))
	o := ordeal{hours: hangAt.Sub(firstPass).Hours()}
	o.about = fmt.Sprintf("seed %d, %s, %s, %d x pool %d, prefetch %d, early %v, %s, %d hang after %.0fh",
		seed, k.name, workers.Client, workers.Count, workers.Pool, workers.Prefetch, workers.EarlyAck, load, hanging, o.hours)

	var harmSince time.Time
	var witness witness
	for p := range made.Passes(chance, firstPass, end) {
		if !s.queue.Hung(0) && p.At.After(hangAt) {
			s.queue.Run(p.At.Add(-made.Uniform(0, 55*time.Second)(chance)))
			for worker := range hanging {
				s.queue.Hang(worker)
			}
		}
		missedPasses := p.At.Sub(s.now) > 90*time.Second
		restarts := s.pass(p).Restarts
		switch {
		case !witness.seesHarm(s.queue):
			harmSince = time.Time{}
		case harmSince.IsZero() || missedPasses:
			harmSince = p.At
		case p.At.Sub(harmSince) > patience:
			o.missed = true
			return o
		}
		for _, restart := range restarts {
			worker := slices.Index(s.report.Servers, restart.Server)
			if s.queue.Hung(worker) {
				o.delay, o.restarted = p.At.Sub(harmSince), true
				return o
			}
			o.wrong = append(o.wrong, fmt.Sprintf("%v: %s", p.At.Sub(firstPass).Round(time.Minute), restart.Notice.Reason))
			s.queue.Restart(worker)
		}
	}
	return o
}

// witness tells when a hang of the first worker does harm that the broker shows.
type witness struct{ publishedWithRoom int64 }

// seesHarm needs a backlog. A Celery worker may hold tasks that are due later, so it must also be seen to be full.
func (w *witness) seesHarm(q *made.Queue) bool {
	shown := q.Read(false)
	hasRoom := shown.Consumers[0].Channel.Held < int64(q.Prefetch)
	if hasRoom || !q.Hung(0) {
		w.publishedWithRoom = shown.Counters.Published
	}
	passedBy := shown.Counters.Published-w.publishedWithRoom >= 3*int64(q.Count)
	seenFull := q.Client != reading.Celery || !hasRoom && (shown.Ready > 0 || passedBy)
	return q.Hung(0) && shown.Messages > rules.DefaultBacklog && seenFull
}

// tally sums up many queues.
type tally struct {
	wrong  []string // queues with a wrong restart
	missed []string
	delays []time.Duration
	hours  float64
}

func (k taskKind) tally(t *testing.T, queues int, rule string) (sum tally) {
	for seed := *firstSeed; seed < *firstSeed+queues; seed++ {
		o := k.endure(t, seed, rule)
		sum.hours += o.hours
		if len(o.wrong) > 0 {
			sum.wrong = append(sum.wrong, o.about+": "+o.wrong[0])
		}
		if o.missed {
			sum.missed = append(sum.missed, o.about)
		}
		if o.restarted {
			sum.delays = append(sum.delays, o.delay.Round(time.Minute))
		}
	}
	slices.Sort(sum.delays)
	return sum
}

func (sum tally) delay(percent int) time.Duration { return sum.delays[len(sum.delays)*percent/100] }

func TestWorkersAreLeftToWorkAndRestartedWhenTheyHang(t *testing.T) {
	for _, k := range taskKinds {
		sum := k.tally(t, 20, "")
		if len(sum.wrong)+len(sum.missed) > 0 || sum.delay(50) > max(3*time.Minute, k.length*7/2) {
			t.Errorf("%s: wrong %q, missed %q, delays %v", k.name, sum.wrong, sum.missed, sum.delays)
		}
	}
}

// TestWorkerFigures prints the table of docs/learning.md.
func TestWorkerFigures(t *testing.T) {
	if *workerRuns == 0 {
		return
	}
	fmt.Println("| `for` | Tasks | Queues with a wrong restart | Hang restarted in, median | In 9 of 10 |")
	for _, limit := range []string{"auto", "2m", "10m", "20m", "30m"} {
		rule := ""
		if limit != "auto" {
			rule = fmt.Sprintf("for = %q", limit)
		}
		for _, k := range taskKinds {
			sum := k.tally(t, *workerRuns, rule)
			fmt.Printf("| %s | %s | %d | %v | %v | %d hangs missed, %.0f hours of work\n", limit, k.name,
				len(sum.wrong), sum.delay(50), sum.delay(90), len(sum.missed), sum.hours)
			if rule == "" {
				for _, about := range slices.Concat(sum.wrong, sum.missed) {
					fmt.Println("  ", about)
				}
			}
		}
	}
}

// restartOfHang lets the workers work, hangs the first, and returns how long it had done harm when it was restarted.
func restartOfHang(t *testing.T, workers made.Workers, feed made.Feed, work time.Duration) (*rig, time.Duration) {
	from := dayAt(0, 0)
	s := newRig(t, "", workers, 1, from, feed(made.Seeded(1), from, from.Add(work+made.Day)))
	var harm time.Duration
	var witness witness
	for at := from; at.Sub(from) < work+made.Day; at = at.Add(time.Minute) {
		if at.Sub(from) == work {
			s.queue.Hang(0)
		}
		restarts := s.pass(made.Pass{At: at}).Restarts
		s.store()
		if len(restarts) > 0 {
			if !s.queue.Hung(0) || len(restarts) > 1 {
				t.Fatalf("wrong restart after %v: %s", at.Sub(from), restarts[0].Notice.Reason)
			}
			return s, harm
		}
		if witness.seesHarm(s.queue) {
			harm += time.Minute
		}
	}
	t.Fatal("the hang was never restarted")
	return nil, 0
}

func TestTheLimitFitsTheWork(t *testing.T) {
	quick := made.Uniform(0, time.Second)
	for name, c := range map[string]struct {
		workers made.Workers
		feed    made.Feed
		work    time.Duration
		within  time.Duration
	}{
		"a decoder that is usually empty": {
			made.Workers{Count: 1, Pool: 1, Prefetch: 50, Task: quick}, made.Random(10 * time.Second), time.Hour, 3 * time.Minute,
		},
		"a large Celery pool with few quick tasks": {
			made.Celery(1, 8, true, quick), made.Every(10*time.Second, 5*time.Second), time.Hour, 3 * time.Minute,
		},
		"Celery with late acks that is never full": {
			made.Celery(1, 4, false, constant(5*time.Minute)), made.Every(90*time.Second, 30*time.Second),
			6 * time.Hour, 16 * time.Minute,
		},
		"Celery with a backlog of long tasks": {
			made.Celery(1, 4, true, constant(20*time.Minute)), made.Random(time.Minute), 6 * time.Hour, time.Hour,
		},
		"an idle pool of another client that takes a burst of long tasks": {
			made.Workers{Count: 1, Pool: 16, Prefetch: 1, EarlyAck: true, Task: constant(20 * time.Minute)},
			made.Every(3*time.Hour, 0).Bursts(100, time.Second), 12 * time.Hour, time.Hour,
		},
		"an idle Celery pool that takes a burst of long tasks": {
			made.Celery(1, 16, true, constant(20*time.Minute)), made.Every(3*time.Hour, 0).Bursts(200, time.Second),
			12 * time.Hour, time.Hour,
		},
	} {
		t.Run(name, func(t *testing.T) {
			if _, harm := restartOfHang(t, c.workers, c.feed, c.work); harm > c.within {
				t.Errorf("restarted after %v", harm)
			}
		})
	}
}

func TestAHangBesideWorkingPeersTeachesNoPause(t *testing.T) {
	workers := made.Workers{Count: 3, Pool: 1, Prefetch: 16, Task: made.Uniform(0, time.Second/10)}
	s, harm := restartOfHang(t, workers, made.Every(5*time.Minute, 0).Bursts(20, time.Second), 2*time.Hour)
	if learnt := s.memory.Queues.get(s.id).Pace.known().longestPause(); learnt > 0 || harm > 3*time.Minute {
		t.Errorf("it learnt a pause of %v, and restarted after %v", learnt, harm)
	}
}

func TestMissedPassesDoNotLengthenAKnownPause(t *testing.T) {
	from := dayAt(0, 0)
	arrivals := made.Random(time.Minute)(made.Seeded(1), from, dayAt(1, 0))
	s := newRig(t, "", made.Celery(1, 1, true, constant(5*time.Minute)), 1, from, arrivals)
	for range 10 {
		s.stepUntil(s.now.Add(38*time.Minute), time.Minute)
		s.pass(made.Pass{At: s.now.Add(4 * time.Minute)})
	}
	if limit := s.report.Limit().Duration; limit < 15*time.Minute || limit > 18*time.Minute {
		t.Errorf("the limit is %v", limit)
	}
}

package decide

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"protect/protect/journal"
)

const propertyRules = "max_restarts = 3\n" + header + `
[[rule]]
match = 'own(?<n>\d+)'
script = '${n}.sh'
when = '.messages > 10'
silent_after = '10m'
alerts.alone = '.consumers < 2'
[[rule]]
match = 'shared.*'
script = 'shared.sh'
cooldown = '5m'
for = 'auto'
upstream = { broker = 'up', queue = 'up1' }
`

var propertyQueues = []string{"own1", "own2", "own3", "shared1", "shared2", "up1"}

const crowd = 12 // queues that only exist to stall together

// disturb makes one random thing happen, often nothing.
func (w *world) disturb(random *rand.Rand) {
	name := propertyQueues[random.IntN(len(propertyQueues))]
	switch q := w.queue(name); random.IntN(40) {
	case 0, 1, 2, 3, 4, 5, 6, 7:
		q.publish(random.Int64N(200))
	case 8, 9, 10:
		q.consumers = []*consumer{worker("A", random.Int64N(2)*30), worker("B", random.Int64N(2)*30)}[:random.IntN(3)]
	case 11:
		w.restartBroker()
	case 12, 13:
		w.noStats = random.IntN(3) == 0
	case 14, 15:
		w.down[[]string{"main", "up"}[random.IntN(2)]] = random.IntN(3) == 0
	case 16:
		w.now = w.now.Add(-time.Duration(random.IntN(7200)) * time.Second)
	case 17:
		w.load(propertyRules)
		w.edit("> 10", fmt.Sprint("> ", 5+random.IntN(10)))
	case 18:
		delete(w.queues, name)
	case 19:
		q.ready /= 2
	case 20:
		w.heals = !w.heals
	case 22:
		w.vhost.Alarm = []string{"", "", "memory alarm"}[random.IntN(3)]
	case 23:
		results := []Result{{}, {}, {Running: "1"}, {Failure: journal.Unreachable, Problem: "no route"}, {Failure: journal.ScriptFailed}}
		scriptsGive(results[random.IntN(len(results))], "A")(w)
	case 24:
		if len(q.consumers) > 0 {
			q.drop(q.consumers[0])
		}
	case 25:
		if random.IntN(4) == 0 { // the database fails
			for i := range crowd {
				w.queue(fmt.Sprint("own1", i)).publish(50)
				w.queue(fmt.Sprint("own1", i)).consumers = []*consumer{worker("A", 0)}
			}
		}
	case 21:
		pausing([]Target{Everything, {Server: "A"}, {Glob: name}}[random.IntN(3)], 5*time.Minute)(w)
	}
}

// auditor checks the promises that hold whatever happens.
type auditor struct {
	*world
	elapsed   time.Duration // true time, which the world's clock may misreport
	restarted map[string]time.Duration
	open      map[string]bool
}

func newAuditor(t *testing.T) *auditor {
	return &auditor{world: newWorld(t, propertyRules), restarted: map[string]time.Duration{}, open: map[string]bool{}}
}

func (a *auditor) step(gap time.Duration) {
	a.now, a.elapsed = a.now.Add(gap), a.elapsed+gap
	outcome := a.pass()
	if len(outcome.Restarts) > 3 {
		a.t.Fatalf("%d restarts in one pass", len(outcome.Restarts))
	}
	for _, restart := range outcome.Restarts {
		report := outcome.Reports[slices.IndexFunc(outcome.Reports, func(r *Report) bool { return r.ID.Name == restart.Notice.Queue })]
		if a.noStats || a.down["main"] || report.Verdict != journal.Stalled || report.Pause != nil || a.memory.ServerPaused(restart.Server, a.now) {
			a.t.Fatalf("restarted %s, which is %s", report.ID, report.Verdict)
		}
		key := restart.Server + restart.Script
		if cause := a.memory.Queues.get(report.ID).failureOn(restart.Server); cause.ranNothing() {
			continue
		}
		if last, ok := a.restarted[key]; ok && a.elapsed-last < report.Cooldown-3*time.Second {
			a.t.Fatalf("%s restarted twice in %v", key, a.elapsed-last)
		}
		a.restarted[key] = a.elapsed
	}
	a.everyStallIsExplained(outcome)
	for _, alert := range outcome.Alerts {
		key, starts := fmt.Sprint(alert.Broker, alert.Queue, alert.Name, cmp.Or(alert.Of, alert.Event.Event)), alert.Of == ""
		if a.open[key] == starts {
			a.t.Fatalf("%s: %s, when open is %v", key, alert.Event.Event, a.open[key])
		}
		if !starts && alert.Queue != "" && (a.down["main"] || a.noStats && alert.Of != journal.Missing && a.queues[alert.Queue] != nil) {
			a.t.Fatalf("%s resolved while unknown", key)
		}
		a.open[key] = starts
	}
}

// everyStallIsExplained checks that a stall that is due is restarted, or is within its back-off, or has
// an open alert that says why not.
func (a *auditor) everyStallIsExplained(outcome Outcome) {
	for _, report := range outcome.Reports {
		c := report.of
		if len(c.stall.due) == 0 || c.attempted {
			continue
		}
		i := slices.IndexFunc(outcome.Open, func(n journal.Notice) bool { return n.Queue == c.ID.Name && n.Event.Event == journal.Stalled })
		waits := strings.Contains(report.Action, "the next is in") || strings.Contains(report.Action, "cooldown ends")
		if i < 0 || !waits && !strings.Contains(outcome.Open[i].Reason, "not restarted: ") && len(c.stall.blame.servers) > 0 {
			a.t.Fatalf("%s is not restarted, and no alert says why: %s; %s", c.ID, report.Reason, report.Action)
		}
	}
}

func TestRandomHistories(t *testing.T) {
	for seed := range uint64(100) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random, a := rand.New(rand.NewPCG(seed, 1)), newAuditor(t)
			a.inMemory = seed%10 != 0
			for range 150 {
				a.disturb(random)
				a.step([]time.Duration{time.Second, 59500 * time.Millisecond, time.Minute, time.Minute, 20 * time.Minute}[random.IntN(5)])
			}
			a.everyStallIsRestarted()
			a.everyAlertIsResolved()
		})
	}
}

// everyStallIsRestarted allows the longest back-off, and the turns that the cap and an outage force.
func (a *auditor) everyStallIsRestarted() {
	a.noStats, a.heals = false, false
	a.result, a.vhost.Alarm = nil, ""
	clear(a.down)
	a.memory.Resume(Everything, a.now.Add(time.Minute))
	for _, name := range propertyQueues {
		a.queue(name).publish(100)
		a.queue(name).consumers = nil
	}
	clear(a.restarted)
	for range 240 {
		a.step(time.Minute)
	}
	for _, program := range strings.Fields("A1.sh B1.sh A2.sh B2.sh A3.sh B3.sh Ashared.sh Bshared.sh") {
		if _, restarted := a.restarted[program]; !restarted {
			a.t.Fatalf("%s was not restarted: %v", program, a.restarted)
		}
	}
}

func (a *auditor) everyAlertIsResolved() {
	for range 35 { // not_helping lasts until a queue has been healthy for half an hour
		for name := range a.queues {
			a.queue(name).publish(1)
			a.queue(name).consumers = []*consumer{worker("A", 1e6), worker("B", 1e6)}
		}
		a.step(time.Minute)
	}
	for key, open := range a.open {
		if open {
			a.t.Errorf("%s was never resolved", key)
		}
	}
}

// Queues come and go under new names all month, and one stays stalled throughout.
func TestStateStaysBoundedForAMonth(t *testing.T) {
	random, a := rand.New(rand.NewPCG(7, 7)), newAuditor(t)
	a.inMemory = true
	var largest [5]int // by week
	for minute := range 31 * 24 * 60 {
		if minute%10 == 0 {
			a.disturb(random)
			for i := range crowd {
				delete(a.queues, fmt.Sprint("own1", i))
			}
			a.queue("own0").publish(20)
		}
		if minute%360 == 0 {
			a.queue(fmt.Sprint("own", 1000+minute/360)).publish(50)
			delete(a.queues, fmt.Sprint("own", 999+minute/360))
		}
		if a.step(time.Minute); minute%60 == 0 {
			largest[minute/(7*24*60)] = max(largest[minute/(7*24*60)], len(a.stored()))
		}
	}
	if slices.Max(largest[2:]) > largest[1]*5/4 || slices.Max(largest[:]) > 10_000 {
		t.Errorf("the largest state of each week: %v bytes", largest)
	}
}

func TestStateIsSmall(t *testing.T) {
	const queues = 2000
	limits := map[string]int{"empty": 120, "working": 220, "stalled": 280}
	for name, prepare := range map[string]func(*queue){
		"empty":   func(q *queue) { q.counters["publish"], q.counters["deliver_get"] = 1e7, 1e7 },
		"stalled": func(q *queue) { q.publish(5000) },
		"working": func(q *queue) { q.publish(5000); q.consumers = []*consumer{worker("A", 10)} },
	} {
		w := newWorld(t, header+"[[rule]]\nmatch = '(?<n>SURF.*)'\nscript = '${n}'\nsilent_after = '1d'")
		for i := range queues {
			prepare(w.queue(fmt.Sprintf("SURF_PQC_A.%04d.0001.R001_001", i)))
		}
		for range 4 {
			w.pass()
			w.now = w.now.Add(time.Minute)
		}
		if each := len(w.stored()) / queues; each >= limits[name] {
			t.Logf("%.900s", w.stored()[len(w.stored())-900:])
			t.Errorf("%s: %d bytes a queue", name, each)
		} else {
			t.Logf("%s: %d bytes a queue", name, each)
		}
	}
}

// A cooldown must survive an upgrade, so the key of a program is a stored format.
func TestProgramKeyIsStable(t *testing.T) {
	w := newWorld(t, header+"[[rule]]\nqueue = 'q'\nscript = 'q.sh'")
	if got := programKey(w.file, w.file.Programs(w.file.Rules[0].Bind("q"))[0], true); got != "0zkq2m3gcpb1" {
		t.Error(got)
	}
}

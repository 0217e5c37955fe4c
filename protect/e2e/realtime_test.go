//go:build realtime && unix

package e2e

import (
	"fmt"
	"testing"
	"time"

	"protect/protect/journal"
)

const (
	// The quick decoders are hung after a few idle minutes, and the others after they have finished a task.
	hangQuickAfter, hangLongAfter = 5 * time.Minute, 25 * time.Minute

	longestTask = 20 * time.Minute
)

// subject is a worker under the default settings.
type subject struct {
	*program
	queue     *actor
	hangAfter time.Duration // from the start; 0 is never
	within    time.Duration // from the hang to the restart
	fill      func()        // gives an idle worker something to hang on
	hungAt    time.Time
}

// TestRealTime leaves every setting at its default and makes a pass each minute, so it takes about
// 85 minutes:
//
//	go test -tags realtime -run TestRealTime -timeout 2h -v ./protect/e2e
func TestRealTime(t *testing.T) {
	tr := startStage(t).newTrial(t, "real time")
	subjects := append(quickDecoders(tr), longTaskWorkers(tr)...)
	rules := ""
	for _, sub := range subjects {
		key := "queue"
		if sub.queue.name == "quick-pika" {
			key = "match"
		}
		rules += fmt.Sprintf("[[rule]]\n%s = %q\nservers = [%q]\ncommand = %q\n",
			key, sub.queue.name, tr.sshd.Server(serverA), sub.restartCommand())
		sub.queue.await("consumers", 1)
	}
	s := tr.addSite(rules)
	t.Log("the log is", s.path("rules.log"))

	start := time.Now()
	for minute := time.Duration(0); minute <= hangLongAfter+3*longestTask; minute += time.Minute {
		time.Sleep(time.Until(start.Add(minute)))
		if output, code := s.try("run"); code != 0 {
			t.Errorf("protect run: exit %d:\n%s", code, output)
		}
		time.Sleep(time.Until(start.Add(minute + 10*time.Second)))
		for _, sub := range subjects {
			if sub.hangAfter == minute && minute > 0 {
				sub.startHang()
			}
		}
	}
	for _, sub := range subjects {
		sub.judge(s)
	}
}

// quickDecoders have queues that are empty at nearly every pass.
func quickDecoders(tr *trial) []*subject {
	celery := &subject{queue: tr.queue("quick-celery"), hangAfter: hangQuickAfter, within: 3 * time.Minute}
	celery.program = tr.celery(serverA, "-Q quick-celery")
	celery.fill = func() { tr.sendTasks("quick-celery --count 30 --each 0.05") }
	tr.sendTasks("quick-celery --each 0.05 --every 1")

	pika := &subject{queue: tr.queue("quick-pika"), hangAfter: hangQuickAfter, within: 3 * time.Minute}
	pika.program = tr.pika(serverA, pika.queue, "ack --prefetch 1 --each 0.05")
	pika.fill = func() { pika.queue.publish(30) }
	pika.queue.keepPublishingEvery(time.Second)
	return []*subject{celery, pika}
}

// longTaskWorkers come in pairs, of which one never hangs.
func longTaskWorkers(tr *trial) (subjects []*subject) {
	for _, task := range []time.Duration{5 * time.Minute, longestTask} {
		for acks, env := range map[string][]string{"early": nil, "late": {"ACKS_LATE=1"}} {
			for fate, hangAfter := range map[string]time.Duration{"works": 0, "hangs": hangLongAfter} {
				name := fmt.Sprintf("%.0fm-%s-%s", task.Minutes(), acks, fate)
				options := "-Q " + name
				if task == longestTask {
					// With the default of 4, a task waits in the worker past the broker's consumer_timeout.
					options += " --prefetch-multiplier 1"
				}
				sub := &subject{queue: tr.queue(name), hangAfter: hangAfter, within: 3*task + 2*time.Minute}
				sub.program = tr.celery(serverA, options, env...)
				tr.sendTasks(fmt.Sprintf("%s --count 100 --each %.0f", name, task.Seconds()))
				subjects = append(subjects, sub)
			}
		}
	}
	return subjects
}

func (sub *subject) startHang() {
	sub.hang()
	if sub.fill != nil {
		sub.fill()
	}
	sub.hungAt = time.Now()
	sub.tr.Logf("%s hangs at %s", sub.queue.name, sub.hungAt.Format(time.TimeOnly))
}

func (sub *subject) judge(s *site) {
	name := sub.queue.name
	restarts := s.events(name, journal.Restart)
	switch {
	case sub.hangAfter == 0 && len(restarts) == 0:
		sub.tr.Logf("%s was never restarted", name)
	case sub.hangAfter == 0 || len(restarts) != 1:
		sub.tr.Errorf("%s was restarted %d times", name, len(restarts))
	default:
		delay := restarts[0].Time.Sub(sub.hungAt).Round(time.Second)
		sub.tr.Logf("%s was restarted %v after it hung", name, delay)
		if delay < 0 || delay > sub.within {
			sub.tr.Errorf("%s must be restarted within %v", name, sub.within)
		}
	}
}

package decide

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"protect/protect/journal"
	"protect/protect/rules"
	"protect/protect/text"
)

const (
	longestMemory = 7 * 24 * time.Hour // of a restart, while stalls wait for their turn
	mostEvidence  = 10                 // consumers in a restart's log line
)

// Restart is a program to restart, with the notice that its result completes.
type Restart struct {
	rules.Program
	Notice journal.Notice
	Peers  []string // the addresses of the stuck consumers
	Unless string   // an earlier script that must have ended

	queues  []rules.ID
	earlier map[string]Stamp       // the Memory.Programs that it replaced
	counted map[rules.ID]treatment // the queues for which it began a try, as they were
}

// A restart is remembered by its program, and by each queue and server that the program serves. So
// no edit of the rule ends a cooldown. Trials are kept apart, so that they delay no real restart.
func programKey(file *rules.File, p rules.Program, real bool) string {
	return fingerprint(12, file.Identity(p), fmt.Sprint(real))
}

func placeKey(id rules.ID, server string, real bool) string {
	return fingerprint(10, id.Broker, id.Vhost, id.Name, rules.Host(server), fmt.Sprint(real))
}

// restartTimes says when each of the queue's servers was last restarted, for it or for another queue.
func (r *round) restartTimes(w rules.Watch) (times map[string]Stamp) {
	if len(r.memory.Programs) == 0 {
		return nil
	}
	times = map[string]Stamp{}
	for _, p := range r.file.Programs(w) {
		times[p.Server] = max(r.memory.Programs[programKey(r.file, p, w.Restart)], r.memory.Programs[placeKey(w.ID, p.Server, w.Restart)])
	}
	return times
}

func (f *facts) lastRestart() (last Stamp) {
	for _, at := range f.restarted {
		last = max(last, at)
	}
	return last
}

// restartedSince reports whether a script has really run there, and ended well.
func (f *facts) restartedSince(server string, since Stamp) bool {
	return f.Restart && f.restarted[server] >= since && f.memory.failureOn(server).Cause == ""
}

// remember starts a program's cooldown.
func (r *round) remember(p rules.Program, serves []rules.ID, real bool) (earlier map[string]Stamp) {
	earlier = map[string]Stamp{}
	keys := []string{programKey(r.file, p, real)}
	for _, id := range serves {
		keys = append(keys, placeKey(id, p.Server, real))
	}
	for _, key := range keys {
		earlier[key] = r.memory.Programs[key]
		r.memory.Programs[key] = r.now
	}
	return earlier
}

func (r *round) forgetOldRestarts(stalls bool) {
	keep := 2 * longestBackOff
	if stalls {
		keep = longestMemory
	}
	for _, rule := range r.file.Rules {
		keep = max(keep, rule.Cooldown, rule.For)
	}
	maps.DeleteFunc(r.memory.Programs, func(_ string, last Stamp) bool { return r.now.since(last) > keep })
}

// attempt records a restart as tried.
func (r *round) attempt(c *candidate, kind journal.Kind, verb string) Restart {
	first := c.queues[0]
	reason := first.found.find(journal.Stalled, "").Reason
	restart := Restart{Program: c.Program, earlier: r.remember(c.Program, c.sharers, c.real), counted: map[rules.ID]treatment{}}
	restart.Notice = journal.Notice{Event: r.event(first.subject(), kind, first.stall.cause(), reason), To: []string{}}
	restart.Notice.Server = c.Server
	restart.Notice.Evidence = evidenceOf(first)
	for _, q := range c.queues {
		if q.memory.Tried != r.now && q.backOffLeft() == 0 {
			restart.counted[q.ID] = q.memory.treatment
			q.memory.Tries++
			q.memory.Tried = r.now
			q.memory.Trial = !c.real
		}
		q.attempted = true
		q.act(verb + " " + c.Server)
		restart.queues = append(restart.queues, q.ID)
		restart.Notice.To = union(restart.Notice.To, r.receivers(q.Notify))
		if script := q.memory.Running[c.Server]; script != "" {
			restart.Unless = script
		}
		if q != first && q.ID.Place == first.ID.Place {
			restart.Notice.Shared = append(restart.Notice.Shared, q.ID.Name)
		}
		for _, stuck := range q.stall.blame.stuck {
			if stuck.Peer != "" && (len(stuck.Servers) == 0 || slices.Contains(stuck.Servers, c.Server) || len(q.stall.blame.stuck) == 1) {
				restart.Peers = union(restart.Peers, []string{stuck.Peer})
			}
		}
	}
	return restart
}

// evidenceOf keeps what the broker showed, since the restart will destroy it.
func evidenceOf(c *queueCase) *journal.Evidence {
	evidence := &journal.Evidence{Ready: c.queue.Ready, Held: c.queue.Held, Redelivered: c.memory.Work.Requeued}
	stuck := c.stall.blame.stuck
	for _, consumer := range stuck[:min(len(stuck), mostEvidence)] {
		holder := journal.Holder{
			Connection: consumer.Connection, Label: text.Shorten(consumer.Label, 200),
			Client: text.Shorten(consumer.Client, 200), Address: consumer.Peer,
		}
		if channel := consumer.Channel; channel != nil {
			holder.Held, holder.Redelivered = &channel.Held, &channel.Redelivered
		}
		evidence.Consumers = append(evidence.Consumers, holder)
	}
	return evidence
}

// ByHand records restarts that a person asked for. They start the cooldown and the stall
// clock like any other, but wait for neither.
func ByHand(file *rules.File, memory *Memory, w rules.Watch, programs []rules.Program, now time.Time) (restarts []Restart) {
	memory.advance(now.In(file.Timezone))
	r := &round{file: file, memory: memory, now: memory.Clock}
	for _, p := range programs {
		event := r.event(subject{id: w.ID}, journal.Restart, journal.ByHand, "by hand")
		event.Server = p.Server
		restarts = append(restarts, Restart{
			Program: p, Notice: journal.Notice{Event: event, To: w.Notify},
			queues: []rules.ID{w.ID}, earlier: r.remember(p, []rules.ID{w.ID}, true),
		})
	}
	return restarts
}

// Result is what became of a restart.
type Result struct {
	Failure journal.Cause // empty if it did not fail
	Problem string
	Running string // names the script, if it had not ended
}

// Record takes the results of the restarts, in order. One that ran nothing is no try. It reports for
// each whether it is news: a server that stays out of reach is told of once.
func (m *Memory) Record(restarts []Restart, results []Result) (news []bool) {
	ran := map[rules.ID]bool{}
	for i, restart := range restarts {
		failed := failure{restart.Server, m.Clock, results[i].Failure, text.Shorten(results[i].Problem, 300)}
		isNews := !failed.ranNothing() || restart.Notice.Cause == journal.ByHand
		for _, id := range restart.queues {
			if m.Queues.get(id) == nil {
				m.Queues.put(id, &queueMemory{})
			}
			queue := m.Queues.get(id)
			isNews = isNews || queue.failureOn(restart.Server).Cause != failed.Cause
			queue.record(failed, results[i].Running)
			ran[id] = ran[id] || !failed.ranNothing()
		}
		if failed.ranNothing() {
			maps.Copy(m.Programs, restart.earlier)
		}
		news = append(news, isNews)
	}
	maps.DeleteFunc(m.Programs, func(_ string, last Stamp) bool { return last == 0 })
	for _, restart := range restarts {
		for id, before := range restart.counted {
			if queue := m.Queues.get(id); !ran[id] {
				queue.Tries, queue.Tried = before.Tries, before.Tried
			}
		}
	}
	return news
}

func (t *treatment) record(result failure, running string) {
	t.Failed = slices.DeleteFunc(t.Failed, func(old failure) bool { return old.Server == result.Server })
	if result.Cause != "" {
		t.Failed = append(t.Failed, result)
	}
	if result.ranNothing() {
		return
	}
	delete(t.Running, result.Server)
	if running != "" {
		if t.Running == nil {
			t.Running = map[string]string{}
		}
		t.Running[result.Server] = running
	}
}

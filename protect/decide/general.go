package decide

import (
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strings"
	"time"

	"protect/protect/journal"
	"protect/protect/rules"
	"protect/protect/text"
)

const (
	// A broker is unsteady from this many separate failures in 32 passes, until 16 have had none.
	unsteadyFrom = 4
	alarmLinks   = 5 * time.Minute // alarms this close together are one
)

// The names of general findings.
const (
	unsteady       = "unsteady"
	metricsPort    = "metrics"
	nothingWatched = "nothing_watched"
)

type brokerMemory struct {
	Failures uint32 `json:"failures,omitempty"` // a bit for each pass, the latest lowest
	Alarm    alarm  `json:"alarm,omitzero"`
}

// alarm is a memory or disk alarm, which blocks every publisher.
type alarm struct {
	Clear Stamp `json:"clear"` // the last pass before it
	Seen  Stamp `json:"seen"`  // the last pass in it
}

// brokerFacts sums up the readings of one broker's vhosts.
type brokerFacts struct {
	problems, faults []string
	alarmed          bool
}

func (all Readings) byBroker() map[string]brokerFacts {
	brokers := map[string]brokerFacts{}
	add := func(list []string, err error) []string {
		if err == nil || slices.Contains(list, text.OneLine(err)) {
			return list
		}
		return append(list, text.OneLine(err))
	}
	for _, place := range slices.SortedFunc(maps.Keys(all), rules.Place.Compare) {
		b, vhost := brokers[place.Broker], all.of(place)
		brokers[place.Broker] = brokerFacts{add(b.problems, vhost.Err), add(b.faults, vhost.Fault), b.alarmed || vhost.Alarm != ""}
	}
	return brokers
}

func (r *round) observeBrokers() {
	before := r.memory.Brokers
	r.memory.Brokers = map[string]brokerMemory{}
	r.brokers = r.readings.byBroker()
	for name, b := range r.brokers {
		m := before[name]
		m.Failures <<= 1
		if len(b.problems) > 0 && !r.memory.brokerPaused(name) {
			m.Failures |= 1
		}
		sinceAlarm := r.before.since(m.Alarm.Seen)
		switch {
		case b.alarmed && (m.Alarm.Seen == 0 || sinceAlarm > alarmLinks):
			m.Alarm = alarm{Clear: r.before, Seen: r.now}
		case b.alarmed:
			m.Alarm.Seen = r.now
		case sinceAlarm > 2*longestLimit:
			m.Alarm = alarm{}
		}
		if m != (brokerMemory{}) {
			r.memory.Brokers[name] = m
		}
	}
}

func (r *round) judgeBroker(name string, b brokerFacts) (found findings) {
	wait := r.file.Defaults.For
	if len(b.problems) > 0 {
		reason := "cannot read the broker: " + strings.Join(b.problems, "; ")
		found = append(found, &Finding{Kind: journal.Unknown, Reason: reason, wait: wait})
	}
	if len(b.faults) > 0 {
		found = append(found, &Finding{Kind: journal.Unknown, Name: metricsPort, Reason: strings.Join(b.faults, "; "), wait: wait})
	}
	failed := r.memory.Brokers[name].Failures
	times := bits.OnesCount32(failed &^ (failed >> 1))
	isOpen := r.memory.General[name].find(journal.Unknown, unsteady) != nil
	if uint16(failed) != 0 && (isOpen || times >= unsteadyFrom && failed&1 == 1) {
		reason := fmt.Sprintf("the broker fails often: it could not be read in %d of the last 32 passes", bits.OnesCount32(failed))
		found = append(found, &Finding{Kind: journal.Unknown, Name: unsteady, Reason: reason})
	}
	return found
}

// judgeSelf finds what is wrong with protect's own work.
func (r *round) judgeSelf(p plan, troubles []Trouble, watchesNothing bool) (found findings) {
	if watchesNothing {
		reason := "no rule covers any queue that exists, so nothing is watched"
		if len(r.file.Places()) == 0 {
			reason = "the rules file has no enabled rule, so nothing is watched"
		}
		troubles = append(slices.Clip(troubles), Trouble{nothingWatched, reason})
	}
	for _, t := range troubles {
		found = append(found, &Finding{Kind: journal.Unprotected, Name: t.Name, Reason: t.Reason})
	}
	if len(p.held) > 0 {
		found = append(found, &Finding{Kind: journal.Held, Reason: strings.Join(p.held, "; ")})
	}
	return found
}

// settleGeneral deals with the findings that are not about one queue.
func (r *round) settleGeneral(p plan, troubles []Trouble, outcome *Outcome) {
	found, allRead := map[string]findings{}, true
	for name := range r.memory.General {
		found[name] = nil
	}
	for name, b := range r.brokers {
		found[name] = r.judgeBroker(name, b)
		allRead = allRead && len(b.problems) == 0
	}
	found[""] = r.judgeSelf(p, troubles, allRead && len(outcome.Reports) == 0)

	before := r.memory.General
	r.memory.General = map[string]findings{}
	for _, name := range slices.Sorted(maps.Keys(found)) {
		b, watched := r.brokers[name]
		s := subject{id: rules.Place{Broker: name}.ID(""), paused: name != "" && r.memory.brokerPaused(name)}
		if len(b.problems) > 0 && !s.paused {
			outcome.Failures = append(outcome.Failures, fmt.Errorf("broker %s: %s", name, strings.Join(b.problems, "; ")))
		}
		open, changes := r.settle(s, before[name], found[name], func(f *Finding) ending {
			return generalEnding(f, watched, len(b.problems) == 0, allRead)
		})
		r.tell(s, changes, open, outcome)
		for _, f := range open {
			r.memory.General[name] = open
			if f.alerts() {
				outcome.General = append(outcome.General, r.notice(s, f).Event)
			}
		}
	}
}

func generalEnding(f *Finding, watched, read, allRead bool) ending {
	switch {
	case f.Kind == journal.Unknown && !watched:
		return ending{journal.NotWatched, "the broker is no longer watched"}
	case f.Kind == journal.Unknown && f.Name == "":
		return ending{journal.Recovery, "the broker can be read again"}
	case f.Kind == journal.Unknown && read:
		return ending{journal.Recovery, "the broker answers as it should"}
	case f.Kind == journal.Unprotected && (allRead || f.Name != nothingWatched):
		return ending{journal.Recovery, "this trouble is over"}
	case f.Kind == journal.Held && allRead:
		return ending{journal.Recovery, "no restart is waiting"}
	}
	return ending{}
}

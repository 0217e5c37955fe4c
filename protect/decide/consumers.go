package decide

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"protect/protect/rules/expr"
	"protect/protect/text"
)

// hold is a consumer that has messages and has acknowledged none since a time.
type hold struct {
	Channel string `json:"c"` // its fingerprint
	Acks    int64  `json:"a,omitempty"`
	Since   Stamp  `json:"s"`
	Unseen  bool   `json:"u,omitempty"` // at the last reading

	consumer Consumer
}

func (j *judge) trackHolds() {
	before := make(map[string]hold, len(j.m.Holds))
	for _, h := range j.m.Holds {
		before[h.Channel] = h
	}
	j.m.Holds = nil
	if j.snapshot.NoCounters || !j.countsAcks() {
		return
	}
	for _, c := range j.queue.Consumers {
		h := hold{Channel: fingerprint(6, c.Channel), Acks: c.Acks, Since: j.round.now, consumer: c}
		was, known := before[h.Channel]
		switch measured := c.Visible && len(j.queue.Consumers) > 1; {
		case !measured && known && !was.Unseen: // one reading without its numbers is no recovery
			was.Unseen = true
			j.m.Holds = append(j.m.Holds, was)
		case measured && c.Alone && c.Held > 0:
			if known && was.Acks == h.Acks {
				h.Since = was.Since
			}
			j.m.Holds = append(j.m.Holds, h)
		}
	}
}

// countsAcks is false for a rule whose own `progress` leaves acknowledgements out: its
// consumers may well work without any, as one does that rejects every message.
func (j *judge) countsAcks() bool {
	return slices.ContainsFunc(j.Progress.Fields, func(f expr.Field) bool { return f.String() == ".message_stats.ack" })
}

// hungFor lists the holds that have lasted, counting from start at the earliest.
func (j *judge) hungFor(wanted time.Duration, start Stamp) (hung []hold) {
	for _, h := range j.m.Holds {
		if !h.Unseen && h.Since < j.round.now && met(j.round.now.since(max(h.Since, start)), wanted) {
			hung = append(hung, h)
		}
	}
	return hung
}

// stillSuspect keeps a stall open although the queue's counters rise: the consumer that
// hung is still there, or the one that replaced it has yet to acknowledge anything.
func (j *judge) stillSuspect(raised Stamp) bool {
	return slices.ContainsFunc(j.m.Holds, func(h hold) bool { return h.Acks == 0 || h.Since <= raised })
}

// blame chooses the servers to restart, and gives the reason for the stall.
func (j *judge) blame(whole bool, stuck time.Duration, hung []hold) string {
	j.culprits = j.Servers
	if j.For == 0 {
		return `and for = "0s" does not wait for progress`
	}
	if whole {
		return j.blameQueue(stuck)
	}
	var servers []string
	for _, h := range hung {
		if len(h.consumer.Servers) == 0 {
			if len(j.Servers) < 2 {
				return j.describe(hung)
			}
			return j.describe(hung) + "; " + h.consumer.Where() + " is none of the rule's servers, so all are suspect"
		}
		servers = append(servers, h.consumer.Servers...)
	}
	j.culprits = servers
	return j.describe(hung)
}

func (j *judge) describe(hung []hold) string {
	h := hung[0]
	written := fmt.Sprintf("the consumer on %s holds %d and has acknowledged none for %s",
		h.consumer.Where(), h.consumer.Held, text.About(j.round.now.since(h.Since)))
	if len(hung) > 1 {
		written += fmt.Sprintf(" (and %d more like it)", len(hung)-1)
	}
	return written
}

// blameQueue spares the servers whose consumers had nothing to work on.
func (j *judge) blameQueue(stuck time.Duration) string {
	reason := "no progress for " + text.About(stuck)
	if j.countsNothing() {
		reason = "no fewer for " + text.About(stuck) + " (the broker keeps no counters, so only a falling depth shows progress)"
	}
	if j.queue.JSON["consumers"] == 0.0 {
		return reason + ", no consumer"
	}
	var idle, stuckOn []string
	hidden, stranger := false, false
	for _, c := range j.queue.Consumers {
		if c.Standby || c.Visible && c.Held == 0 && j.queue.Count("messages_ready") == 0 {
			idle = append(idle, c.Servers...)
			continue
		}
		stuckOn = append(stuckOn, c.Servers...)
		hidden, stranger = hidden || !c.Visible, stranger || len(c.Servers) == 0
	}
	idle = slices.DeleteFunc(idle, func(server string) bool { return slices.Contains(stuckOn, server) })
	switch {
	case len(idle) > 0 && len(stuckOn) > 0 && !stranger:
		j.culprits = slices.DeleteFunc(slices.Clone(j.Servers), func(server string) bool { return slices.Contains(idle, server) })
		return reason + "; the consumer on " + strings.Join(slices.Compact(idle), ", ") + " is only idle"
	case hidden:
		return reason + j.hiddenNote()
	}
	return reason
}

// hiddenNote says what is lost without the monitoring tag.
func (j *judge) hiddenNote() string {
	if len(j.queue.Consumers) < 2 || j.queue.Count("messages_unacknowledged") == 0 ||
		slices.ContainsFunc(j.queue.Consumers, func(c Consumer) bool { return c.Visible }) || j.snapshot.NoCounters {
		return ""
	}
	return "; its consumers cannot be told apart unless the broker user has the monitoring tag"
}

// Where names the consumer's server, or else its address.
func (c Consumer) Where() string {
	if len(c.Servers) > 0 {
		return strings.Join(c.Servers, " or ")
	}
	return cmp.Or(c.Peer, "an unknown address")
}

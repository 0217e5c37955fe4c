package decide

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"protect/protect/journal"
	"protect/protect/text"
)

// judgement is what the facts of one queue come to.
type judgement struct {
	found  findings
	unsure []journal.Kind // could not be judged, so they neither start nor end
	stall  stall
	action string // what is done about a backlog or a stall, or why nothing is
}

// judge turns facts into findings. It and all that it calls change nothing.
func judge(f *facts) (j judgement) {
	switch f.sight {
	case brokerDown: // the broker has one finding for all its queues
	case absent:
		j.judgeMissing(f)
	case unreadable:
		j.unknown(f, f.problem)
	case seen:
		j.judgeWork(f)
		j.judgeFlow(f)
		j.judgeAlerts(f)
	}
	slices.SortStableFunc(j.found, func(a, b *Finding) int { return a.Kind.Compare(b.Kind) })
	return j
}

func (j *judgement) find(f *facts, kind journal.Kind, format string, args ...any) *Finding {
	found := &Finding{Kind: kind, Reason: fmt.Sprintf(format, args...)}
	if f.alarmText != "" && kind != journal.Missing {
		found.Reason += "; likely cause: " + f.alarmText
	}
	j.found = append(j.found, found)
	return found
}

// unknown records that the kinds cannot be judged, and why.
func (j *judgement) unknown(f *facts, err error, kinds ...journal.Kind) {
	j.unsure = append(j.unsure, kinds...)
	wait := f.For
	if errors.As(err, new(permanent)) {
		wait = 0
	}
	if first := j.found.find(journal.Unknown, ""); first != nil {
		first.Reason += "; " + text.OneLine(err)
		first.wait = min(first.wait, wait)
		return
	}
	j.found = append(j.found, &Finding{Kind: journal.Unknown, Reason: text.OneLine(err), wait: wait})
}

func (j *judgement) judgeMissing(f *facts) {
	switch {
	case f.named:
		j.find(f, journal.Missing, "the queue does not exist")
	case f.memory.Lasting:
		j.find(f, journal.Missing, "the queue was there and is gone")
	}
}

// judgeWork finds stalled, not_helping, lagging and backlog.
func (j *judgement) judgeWork(f *facts) {
	if f.work.err != nil {
		j.unknown(f, f.work.err, journal.Backlog, journal.Stalled, journal.Lagging, journal.NotHelping)
		return
	}
	j.stall = stallOf(f)
	j.action = j.stall.action(f)
	if reason := notHelping(f, j.stall); reason != "" {
		j.find(f, journal.NotHelping, "%s", reason)
	}
	lag := lagging(f, j.stall)
	if lag != "" {
		j.find(f, journal.Lagging, "%s", lag)
	}
	switch {
	case j.stall.holds():
		j.find(f, journal.Stalled, "%s", j.stall.reason(f)).cause = j.stall.cause()
	case f.work.backlog && lag == "":
		j.find(f, journal.Backlog, "%s", backlogReason(f, j.stall))
	}
}

func (j *judgement) judgeAlerts(f *facts) {
	for _, v := range f.values {
		name, isAlert := strings.CutPrefix(v.Key, alertPrefix)
		switch {
		case !isAlert:
		case v.Err != nil:
			j.unknown(f, v.Err)
		case v.Truth:
			var held time.Duration
			if open := f.memory.Open.find(journal.Alert, name); open != nil {
				held = f.now.since(open.Since)
			}
			reason := fmt.Sprintf("%s: %s has held for %s%s", name, v.Canonical, text.About(held), valuesRead(v.Expr, f.queue.JSON))
			j.found = append(j.found, &Finding{Kind: journal.Alert, Name: name, Reason: reason, wait: f.For})
		}
	}
}

// ending is why a finding is over. The zero value says that it is not known to be.
type ending struct {
	cause journal.Cause
	why   string
}

// endingOf is asked about an open finding that was not found again.
func (j *judgement) endingOf(f *facts, open *Finding) ending {
	switch {
	case f.sight == brokerDown:
		return ending{}
	case open.Kind == journal.Missing && f.sight != absent:
		return ending{journal.Recovery, "the queue exists"}
	case f.sight == unreadable || slices.Contains(j.unsure, open.Kind):
		return ending{}
	case open.Kind == journal.Missing:
		return ending{journal.NotExpected, "the queue has been gone for a day and is no longer expected"}
	case f.sight == absent:
		return ending{journal.QueueDeleted, "the queue is gone"}
	}
	switch open.Kind {
	case journal.Unknown:
		return ending{journal.Recovery, "the queue can be judged again"}
	case journal.Alert:
		return alertEnding(f, open.Name)
	case journal.Silent, journal.Unforwarded:
		return flowEnding(f)
	case journal.NotHelping:
		return ending{journal.Recovery, "the queue has been healthy for " + text.Duration(journal.HealthyFor)}
	}
	return workEnding(f)
}

var ruleChanged = ending{journal.RuleEdited, "the rule has changed"}

func alertEnding(f *facts, name string) ending {
	i := slices.IndexFunc(f.values, func(v Value) bool { return v.Key == alertPrefix+name })
	switch {
	case i < 0:
		return ruleChanged
	case f.values[i].Err != nil:
		return ending{}
	}
	return ending{journal.Recovery, name + " no longer holds"}
}

func workEnding(f *facts) ending {
	left := text.Count(waiting(f), "message") + " left"
	switch {
	case f.work.gaveUp:
		return ending{journal.NotExpected, "the consumer has been gone for a day and is no longer expected"}
	case f.queue.Messages == 0:
		return ending{journal.Recovery, "the queue is empty"}
	case f.work.worked:
		return ending{journal.Recovery, "the consumer is working, " + left}
	case f.work.edited:
		return ruleChanged
	}
	return ending{journal.Recovery, left}
}

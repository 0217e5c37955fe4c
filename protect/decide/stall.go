package decide

import (
	"cmp"
	"fmt"
	"strconv"

	"protect/protect/journal"
	"protect/protect/rules"
	"protect/protect/text"
)

// After this many restarts without effect, a person is told.
const triesBeforeNotHelping = 3

// judgeWork finds backlog, stalled and lagging.
func (j *judge) judgeWork() {
	edited, depthBefore := j.noteEdits(), j.m.Depth
	backlog, err := j.isBacklog()
	err = cmp.Or(err, j.checkFields(rules.Expression{Key: "progress", Expr: j.Progress}))
	if err == nil && j.nothingWaits(backlog) {
		j.m.work = work{}
		if backlog {
			j.m.Depth = j.depth
			j.find(journal.Backlog, "`when` is true, but the queue is empty and has a consumer")
		}
		return
	}
	rose := false
	if err == nil {
		rose, err = j.readProgress(edited)
	}
	if err != nil {
		j.m.stopClocks()
		j.unknown(err, journal.Backlog, journal.Stalled, journal.Lagging, journal.NotHelping)
		return
	}
	j.trackHolds()

	stall := j.m.finding(journal.Stalled, "")
	if stall == nil || rose && !j.stillSuspect(stall.Since) || edited && !backlog {
		stall, j.m.Tries, j.m.Tried = nil, 0, 0
	}
	stalled := j.judgeStall(backlog, stall != nil, rose)
	j.judgeLag(backlog, stalled, rose, depthBefore)
}

// noteEdits starts the clocks again when what they timed has changed. The end of a trial
// counts, so that its back-off does not delay the first real restart.
func (j *judge) noteEdits() (edited bool) {
	current := "" // for the usual rule, which so takes no room
	if !j.DefaultProgress() || !j.DefaultWhen() || !j.Restart || len(j.Alerts) > 0 {
		texts := []string{strconv.FormatBool(j.Restart)}
		for _, e := range j.Expressions() {
			texts = append(texts, e.Key, e.Canonical)
		}
		current = fingerprint(4, texts...)
	}
	if edited = j.m.Rule != current; edited {
		j.m.stopClocks()
		j.m.Rule, j.m.Alerts, j.m.Tries, j.m.Tried = current, nil, 0, 0
	}
	return edited
}

func (j *judge) isBacklog() (bool, error) {
	if j.DefaultWhen() && (j.depth == 0 || j.queue.IsStream()) {
		return false, nil
	}
	return j.truth(rules.Expression{Key: "when", Expr: j.When})
}

// nothingWaits is true of a queue that gives a consumer no chance to show progress. An
// empty one can still stall on a `when` such as `.consumers == 0`.
func (j *judge) nothingWaits(backlog bool) bool {
	if backlog {
		return j.depth == 0 && j.queue.JSON["consumers"] != 0.0
	}
	return j.depth == 0 || j.queue.IsStream()
}

func (j *judge) countsNothing() bool { return j.snapshot.NoCounters && readsOnlyCounters(j.Progress) }

// readProgress reports whether the consumers have done anything since the last reading.
func (j *judge) readProgress(edited bool) (rose bool, err error) {
	m := j.m
	comparable := !edited && (m.Moved != 0 || len(m.Open) > 0 && m.Depth > 0)
	progress, delivered := 0.0, j.queue.Count("message_stats", "deliver_get")
	if j.countsNothing() {
		rose = j.depth < m.Depth
	} else {
		if progress, err = j.number(rules.Expression{Key: "progress", Expr: j.Progress}); err != nil {
			return false, err
		}
		rose = progress > m.Progress
		if progress < m.Progress || delivered < m.Delivered {
			m.stopClocks() // the broker restarted, and consumers need time to come back
		}
	}
	rose = rose && comparable
	if rose || m.Moved == 0 {
		m.Moved = j.round.now
	}
	m.Depth, m.Progress, m.Delivered = j.depth, progress, delivered
	return rose, nil
}

// judgeStall runs the stall clock. An open stall keeps it running even when expiry has
// trimmed the queue below `when`.
func (j *judge) judgeStall(backlog, open, rose bool) (stalled bool) {
	m, now := j.m, j.round.now
	if !backlog && !open {
		m.Backlog = 0
		return false
	}
	restarted := j.lastRestart()
	m.Backlog = max(cmp.Or(m.Backlog, now), restarted)
	stuck := now.since(max(m.Backlog, m.Moved))
	whole, hung := met(stuck, j.For), j.hungFor(j.For, m.Backlog)
	messages := text.Count(j.depth, "message")

	switch due := (whole || len(hung) > 0) && j.Pause == nil; {
	case due:
		j.find(journal.Stalled, "%s, %s", messages, j.blame(whole, stuck, hung))
		j.round.stalls = append(j.round.stalls, j)
		j.findNotHelping(open, due)
		return true
	case open && restarted == m.Backlog && j.Restart:
		j.find(journal.Stalled, "%s, no recovery %s after the restart", messages, text.About(now.since(restarted)))
	case open:
		j.find(journal.Stalled, "%s, no recovery yet", messages)
	case rose:
		j.find(journal.Backlog, "%s, and the consumer is working%s", messages, j.hiddenNote())
		j.Action = "nothing while the consumer works"
		return false
	case m.Race.Since != 0:
		j.find(journal.Backlog, "%s, last progress %s ago%s", messages, text.About(now.since(m.Moved)), j.hiddenNote())
	default:
		j.find(journal.Backlog, "%s for %s; a stall takes %s without progress", messages, text.About(stuck), text.Duration(j.For))
	}
	j.findNotHelping(open, false)
	j.Action = fmt.Sprintf("nothing yet: it waits %s more for progress", text.About(j.For-stuck))
	return open
}

func (j *judge) findNotHelping(open, due bool) {
	if j.Restart && due && j.m.Tries >= triesBeforeNotHelping {
		j.find(journal.NotHelping, "%s did not help; %s still waiting", text.Count(j.m.Tries, "restart"), text.Count(j.depth, "message"))
	} else if was := j.m.finding(journal.NotHelping, ""); was != nil && open {
		j.Findings = append(j.Findings, *was)
	}
}

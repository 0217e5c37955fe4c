package decide

import (
	"cmp"
	"time"

	"protect/protect/decide/rhythm"
	"protect/protect/journal"
	"protect/protect/rules"
	"protect/protect/text"
)

// Silence says how long a queue may receive nothing. It is zero if silence is not watched.
type Silence struct {
	At    time.Time // when it would be alerted, if nothing arrives; zero while that is not known
	Short string    // the limit in force, for a column
	Long  string    // what has been learnt, in words; only from Explain, and empty if the rule gives the limit

	due bool
}

func (r *round) observeSilence(f *facts) {
	if f.AutoSilence {
		r.observeFeed(f)
		f.flow.silence = r.learntSilence(f)
		return
	}
	f.memory.Feed = feed{}
	if f.SilentAfter == 0 {
		return
	}
	at := f.SilentAt(r.memory.Time(f.memory.Flow.Arrived), r.file.Timezone)
	f.flow.silence = Silence{At: at, due: met(f.SilentAfter-at.Sub(r.memory.Wall), f.SilentAfter)}
	f.flow.silence.Short = text.Duration(f.SilentAfter)
}

// learntSilence is `silent_after = "auto"`. The rule's hours and dates can only put the alert off.
func (r *round) learntSilence(f *facts) Silence {
	feed, now := &f.memory.Feed, r.memory.Wall
	since := r.memory.Time(cmp.Or(feed.Since, f.memory.Flow.Arrived))
	silence := Silence{Short: feed.Rhythm.Brief(since, now)}
	if r.alone {
		silence.Long = feed.Rhythm.Describe(since, now)
	}
	due, known := feed.Rhythm.Due(since)
	if !known || feed.Excused != 0 {
		return silence
	}
	silence.At = due.Truncate(time.Second)
	if len(f.Hours)+len(f.Dates) > 0 {
		calendar := rules.Rule{Hours: f.Hours, Dates: f.Dates, SilentAfter: rhythm.ShortestLimit}
		silence.At = calendar.SilentAt(silence.At.Add(-rhythm.ShortestLimit), r.file.Timezone)
	}
	silence.due = !now.Before(silence.At)
	return silence
}

// silent gives the reason for silent, if it holds. Only an arrival ends it.
func silent(f *facts) string {
	if !f.WatchesSilence() || f.flow.count > 0 || !f.flow.silence.due && !f.memory.Open.firing(journal.Silent) {
		return ""
	}
	return "nothing has arrived for " + text.About(f.now.since(f.memory.Flow.Arrived))
}

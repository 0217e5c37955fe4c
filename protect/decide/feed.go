package decide

import (
	"bytes"
	"cmp"
	"time"

	"protect/protect/decide/rhythm"
	"protect/protect/rules"
)

// feed is what `silent_after = "auto"` remembers. All but the rhythm is zero as a rule, and then takes no room.
type feed struct {
	Rhythm   rhythm.Rhythm
	Since    Stamp // the silence counts from here, if that is not the flow's last arrival
	Excused  Stamp // the reading before a pause, or the end of the rule's dates, that still lasts
	Interval int64 // seconds between the last two readings, if they were far apart
}

func (f *feed) code(c *codec) {
	c.stamp(&f.Since)
	c.stamp(&f.Excused)
	c.int(&f.Interval)
}

func (f feed) MarshalText() ([]byte, error) {
	learnt, err := f.Rhythm.MarshalText()
	if err != nil {
		return nil, err
	}
	rest, err := pack(f.code)
	if len(rest) == 0 {
		return learnt, err
	}
	return append(append(learnt, ' '), rest...), err
}

func (f *feed) UnmarshalText(text []byte) error {
	learnt, rest, _ := bytes.Cut(text, []byte(" "))
	return cmp.Or(f.Rhythm.UnmarshalText(learnt), unpack(rest, f.code))
}

// observeFeed tells the rhythm of the time since the last reading.
func (r *round) observeFeed(f *facts) {
	feed, came := &f.memory.Feed, f.flow.arrivals
	if came.after == 0 {
		return
	}
	at := r.memory.Time
	since := at(cmp.Or(feed.Since, came.after))
	now := r.memory.Wall

	wasExcused := feed.Excused != 0
	excused := f.pause != nil || r.outOfSeason(f.Rule)
	switch {
	case excused:
		feed.Excused = cmp.Or(feed.Excused, came.from)
	case wasExcused:
		since = feed.Rhythm.Unobserved(since, at(feed.Excused), now)
		feed.Excused = 0
	case came.unsure:
		since = feed.Rhythm.Unobserved(since, at(came.from), now)
	}
	if came.count > 0 {
		if !excused {
			previous := time.Duration(feed.Interval) * time.Second
			feed.Rhythm.ArrivedIn(since, rhythm.Interval{From: at(came.from), To: now, Arrivals: came.count, Previous: previous})
		}
		since = now
	}

	feed.Since = r.now - Stamp(now.Sub(since)/time.Second)
	if feed.Since == f.memory.Flow.Arrived {
		feed.Since = 0
	}
	feed.Interval = 0
	if r.now.since(came.from) > rhythm.CloseReadings {
		feed.Interval = int64(r.now - came.from)
	}
}

func (r *round) outOfSeason(rule *rules.Rule) bool {
	if len(rule.Dates) == 0 {
		return false
	}
	season := rules.Rule{Dates: rule.Dates, SilentAfter: time.Second}
	return season.SilentAt(r.memory.Wall, r.file.Timezone).Sub(r.memory.Wall) > time.Second
}

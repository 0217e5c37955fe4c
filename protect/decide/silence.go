package decide

import (
	"time"

	"protect/protect/journal"
	"protect/protect/text"
)

// Silence says how long a queue may receive nothing. It is zero if silence is not watched.
type Silence struct {
	At    time.Time // when it would be alerted, if nothing arrives; zero while that is not known
	Short string    // the limit in force, for a column
	Long  string    // what has been learnt, in words; empty if the rule gives the limit

	due bool
}

func (r *round) observeSilence(f *facts) {
	if f.SilentAfter == 0 {
		return
	}
	at := f.SilentAt(r.memory.Time(f.memory.Flow.Arrived), r.file.Timezone)
	f.flow.silence = Silence{At: at, due: met(f.SilentAfter-at.Sub(r.memory.Wall), f.SilentAfter)}
	f.flow.silence.Short = text.Duration(f.SilentAfter)
}

// silent gives the reason for silent, if it holds. Only an arrival ends it.
func silent(f *facts) string {
	if !f.WatchesSilence() || f.flow.count > 0 || !f.flow.silence.due && !f.memory.Open.firing(journal.Silent) {
		return ""
	}
	return "nothing has arrived for " + text.About(f.now.since(f.memory.Flow.Arrived))
}

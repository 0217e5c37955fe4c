package traffic

import (
	"iter"
	"math/rand/v2"
	"time"
)

// Pass is one look at the broker.
type Pass struct {
	At time.Time
	// Restarted is set if the broker was restarted, and so lost its counters, just before this pass.
	Restarted bool
}

// Passes are those of a cron job that runs every minute, up to two seconds late. About once a day it misses up to
// five passes, once a month it misses up to six hours, and once a month the broker is away for up to ten minutes.
func Passes(chance *rand.Rand, from, to time.Time) iter.Seq[Pass] {
	const passesInDay, passesInMonth = 24 * 60, 30 * 24 * 60
	return func(yield func(Pass) bool) {
		for minute := from; ; minute = minute.Add(time.Minute) {
			var pass Pass
			missed := 0
			switch draw := chance.IntN(passesInMonth); {
			case draw == 0:
				missed = 1 + chance.IntN(10)
				pass.Restarted = true
			case draw == 1:
				missed = 1 + chance.IntN(6*60)
			case draw%passesInDay == 2:
				missed = 1 + chance.IntN(5)
			}
			minute = minute.Add(time.Duration(missed) * time.Minute)
			pass.At = minute.Add(between(chance, 0, 2*time.Second))
			if !minute.Before(to) || !yield(pass) {
				return
			}
		}
	}
}

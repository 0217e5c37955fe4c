package rules

import (
	"slices"
	"strings"
	"time"

	"protect/protect/text"
)

// Secrecy says where a key's value may be shown.
type Secrecy int

// The levels of secrecy.
const (
	Unquoted Secrecy = iota // diff shows the value, but no error quotes its line, which may be mistyped
	Open                    // anywhere
	Secret                  // nowhere
)

// Risk is a kind of change to the rules.
type Risk string

// The kinds of change.
const (
	Lost      Risk = "lost"
	Target    Risk = "target"
	Threshold Risk = "threshold"
	Added     Risk = "added"
	Other     Risk = "other"
)

// Change rates a change between two values as Settings shows them. The note may be empty.
func (k Key) Change(old, new string) (risk Risk, note string) {
	risk = Other
	if k.risk != nil {
		risk = k.risk(old, new)
	}
	if k.note != nil {
		note = k.note(old, new)
	}
	return risk, note
}

func always(risk Risk) func(old, new string) Risk {
	return func(_, _ string) Risk { return risk }
}

// lostAt is for a key that has one value which turns protection off.
func lostAt(off string, otherwise Risk) func(old, new string) Risk {
	return func(_, new string) Risk {
		if new == off {
			return Lost
		}
		return otherwise
	}
}

// ofAlert is for a key that turns an alert on and sets its threshold.
func ofAlert(old, new string) Risk {
	isOff := func(value string) bool { return value == "" || value == "false" }
	switch {
	case isOff(new):
		return Lost
	case isOff(old):
		return Added
	}
	return Threshold
}

func lostIfFewer(old, new string) Risk {
	kept := strings.Split(new, ", ")
	for item := range strings.SplitSeq(old, ", ") {
		if !slices.Contains(kept, item) {
			return Lost
		}
	}
	return Other
}

func noteOnFor(old, new string) string {
	const longestLearnt = time.Hour
	if new == Auto {
		return "a hang may wait longer, until the queue's pace is known"
	}
	if fixed, _ := text.ParseDuration(new); old == Auto && fixed < longestLearnt {
		return "this can restart more: a task that takes longer counts as a hang"
	}
	return ""
}

func noteOnSilence(_, new string) string {
	if new == Auto {
		return "no silence is found until the queue's rhythm is learnt"
	}
	return ""
}

package journal

import "strings"

// firstEndings is how the first release ended the reason of a Resolved when nothing had recovered.
var firstEndings = map[string]Cause{
	"no rule watches the queue now": NotWatched,
	"the rule has changed":          RuleEdited,
	"the queue is gone":             QueueDeleted,
	"the queue has been gone for a day and is no longer expected": NotExpected,
}

// withCause gives a line of the first release the cause that its reason tells. Nothing else reads
// meaning out of a reason.
func withCause(e Event) Event {
	if e.Cause != "" {
		return e
	}
	switch e.Event {
	case Resolved:
		e.FirstRelease = true
		e.Cause = Recovery
		for ending, cause := range firstEndings {
			if strings.HasSuffix(e.Reason, ending) {
				e.Cause = cause
			}
		}
	case Restart, RestartFailed:
		e.FirstRelease = true
		if strings.HasPrefix(e.Reason, "by hand") {
			e.Cause = ByHand
		}
	}
	return e
}

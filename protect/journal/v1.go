package journal

import "strings"

// How the first release ended the reason of a Resolved when nothing had recovered.
const (
	Unwatched   = "no rule watches the queue now"
	RuleChanged = "the rule has changed"
	Gone        = "the queue is gone"
	GoneForGood = "the queue has been gone for a day and is no longer expected"
)

var firstEndings = map[string]Cause{
	Unwatched:   NotWatched,
	RuleChanged: RuleEdited,
	Gone:        QueueDeleted,
	GoneForGood: NotExpected,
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

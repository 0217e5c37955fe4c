package station

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"protect/protect/journal"
	"protect/protect/rules"
	"protect/protect/text"
)

// The events of send and receive.
const (
	Sent          journal.Kind = "sent"
	Resent        journal.Kind = "resent"
	Received      journal.Kind = "received"
	Duplicate     journal.Kind = "duplicate"
	Expired       journal.Kind = "expired"
	Rejected      journal.Kind = "rejected"
	Changed       journal.Kind = "changed"
	Skipped       journal.Kind = "skipped"
	Pruned        journal.Kind = "pruned"
	Connected     journal.Kind = "connected"
	SendFailed    journal.Kind = "send_failed"
	ReceiveFailed journal.Kind = "receive_failed"
)

// Job is one [send.NAME] table at work.
type Job struct {
	*rules.Sender
	Log      string
	Zone     *time.Location        // of the times that are logged and shown
	Watch    bool                  // go on until the context ends
	Tell     func(journal.Event)   // hears every line of the log; may be nil
	Progress func(done, total int) // may be nil
}

// A fault that lasts is logged again after remindAfter, not at every try or for every file.
const (
	remindAfter = 10 * time.Minute
	maxFaults   = 100
)

// fault is one cause of failure.
type fault struct {
	cause  error
	file   string // the first that it hit
	files  int
	logged time.Time
}

// recorder writes the log and collects what went wrong.
type recorder struct {
	Job
	failure journal.Kind
	pending []journal.Event
	faults  []*fault
}

func (job Job) now() time.Time { return time.Now().Truncate(time.Millisecond).In(job.Zone) }

func (r *recorder) note(kind journal.Kind, file, reason string) {
	r.record(journal.Event{Event: kind, File: file, Reason: reason})
}

func (r *recorder) record(event journal.Event) {
	event.Time = r.now()
	event.Name = r.Name
	r.pending = append(r.pending, event)
	if r.Tell != nil {
		r.Tell(event)
	}
}

// flush writes the log. A log that cannot be written stops no file.
func (r *recorder) flush() {
	if err := journal.Append(r.Log, r.pending); err != nil {
		r.fail("", err)
	}
	r.pending = r.pending[:0]
}

// fail records a failure, of one file or of none.
func (r *recorder) fail(file string, err error) {
	r.faults = slices.DeleteFunc(r.faults, func(f *fault) bool { return r.Watch && time.Since(f.logged) > remindAfter })
	at := slices.IndexFunc(r.faults, func(f *fault) bool { return f.cause.Error() == err.Error() })
	if at >= 0 {
		r.faults[at].files++
		return
	}
	if len(r.faults) < maxFaults {
		r.faults = append(r.faults, &fault{err, file, 1, time.Now()})
		r.note(r.failure, file, text.OneLine(err))
	}
}

// recovered logs the end of a failure, after which the same one is news again.
func (r *recorder) recovered() {
	r.note(Connected, "", r.URL)
	r.faults = nil
}

// err is the outcome of a pass. A watcher has told of its faults, and outlived them.
func (r *recorder) err() error {
	r.flush()
	if r.Watch {
		return nil
	}
	return r.failures()
}

func (r *recorder) failures() error {
	var all []error
	for _, f := range r.faults {
		switch name := text.Printable(f.file); {
		case name == "":
			all = append(all, fmt.Errorf("%s: %w", r.Name, f.cause))
		case f.files == 1:
			all = append(all, fmt.Errorf("%s: %s: %w", r.Name, name, f.cause))
		default:
			all = append(all, fmt.Errorf("%s: %s and %d more: %w", r.Name, name, f.files-1, f.cause))
		}
	}
	return errors.Join(all...)
}

// pathless drops the file's name from an error, so that one cause has one text.
func pathless(err error) error {
	if errors.As(err, new(*fs.PathError)) || errors.As(err, new(*os.LinkError)) {
		return rootCause(err)
	}
	return err
}

func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

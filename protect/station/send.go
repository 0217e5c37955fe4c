package station

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"protect/protect/journal"
	"protect/protect/rules"
)

// sender takes files through the folders. One goroutine makes every change.
type sender struct {
	*rules.Sender
	recorder
	archive
	window
	ctx     context.Context
	landed  *landings // nil unless it watches
	queue   []spot
	taken   int
	refused bool // a file in sending/ has failed since that folder was last gone through
}

func newSender(ctx context.Context, job Job) *sender {
	return &sender{
		Sender: job.Sender, ctx: ctx, recorder: recorder{Job: job, failure: SendFailed},
		archive: archive{judge: judge{Sender: job.Sender, watching: job.Watch}},
	}
}

// Send sends the files that are waiting, and with Watch those that land until ctx ends.
// If a watcher has the folders, a pass is left to it.
func (job Job) Send(ctx context.Context) error {
	if !job.Watch && job.HasWatcher() {
		return job.askWatcher(ctx)
	}
	s := newSender(ctx, job)
	defer s.close()
	if err := s.open(); err != nil {
		return fmt.Errorf("%s: %w", s.Name, err)
	}
	if job.Watch {
		s.watch()
	} else {
		s.review(time.Now())
		s.pointOutSubfolders()
		s.enqueueSending()
		s.enqueueInbox()
		s.work()
	}
	return s.finish()
}

func (s *sender) enqueueSending() {
	if err := s.line.refresh(s.Sender); err != nil {
		s.fail("", fmt.Errorf("cannot list the files: %w", err))
	}
	for _, w := range s.line.all() {
		s.queue = append(s.queue, spot{sending, w.Stored})
	}
}

func (s *sender) enqueueInbox() {
	files, err := listByTime(s.Inbox)
	if err != nil {
		s.fail("", fmt.Errorf("cannot list the files: %w", err))
	}
	s.queue = slices.Grow(s.queue, len(files))
	for _, f := range files {
		s.queue = append(s.queue, spot{inbox, f.name})
	}
}

// work goes through the whole queue.
func (s *sender) work() {
	for len(s.queue) > 0 && s.ctx.Err() == nil {
		s.step()
	}
}

// step deals with the next file of the queue.
func (s *sender) step() {
	at := s.queue[0]
	s.queue = s.queue[1:]
	s.take(at)
	s.taken++
	if s.Progress != nil {
		s.Progress(s.taken, s.taken+len(s.queue))
	}
}

// take judges one file and acts on the verdict.
func (s *sender) take(at spot) {
	defer s.collect()
	if at.in != inbox && (s.offline() || s.inFlight(at)) || at.in == sending && !s.hasTurn(at.stored) {
		return
	}
	f, v, err := s.examine(at, time.Now())
	switch {
	case errors.Is(err, fs.ErrNotExist), isBusy(err):
	case err != nil:
		s.fail(f.name, fmt.Errorf("cannot read: %w", pathless(err)))
	case v.to == sending && f.in == inbox:
		// It leaves the inbox even when the broker is down, so that it cannot expire.
		s.takeForerunners(f)
		if s.moved(f, sending) && s.hasTurn(f.stored) {
			s.publish(f)
		}
	case v.to == sending:
		s.publish(f)
	case v.to != "":
		s.putAway(f, v)
	case s.landed != nil && f.in == inbox:
		s.landed.addLater(f.stored, v.again)
	}
}

// takeForerunners takes the original and the lower corrections that were written before f.
// A watcher may hear of f while they still wait in the inbox.
func (s *sender) takeForerunners(f *file) {
	for _, name := range forerunners(f.name) {
		at := spot{inbox, name}
		info, err := os.Lstat(s.path(at))
		if err == nil && !info.ModTime().After(f.info.ModTime()) {
			s.take(at)
		}
	}
}

// hasTurn sends the earlier versions and corrections of a file, and reports whether the broker
// has them all. Only then may the file go, or an old value could arrive last.
func (s *sender) hasTurn(stored string) bool {
	for {
		first := s.line.ahead(stored)
		if first == nil {
			return true
		}
		if first.Refusal == "" { // else it has its own time for the next try
			s.take(spot{sending, first.Stored})
		}
		s.drain()
		if s.line.ahead(stored) == first {
			return false
		}
	}
}

var eventOf = map[folder]journal.Kind{duplicates: Duplicate, expired: Expired, rejected: Rejected}

// putAway moves a file to the folder where it stays, unless it turns out to have changed.
func (s *sender) putAway(f *file, v verdict) {
	if f.in == sendback { // it was to be sent again, and stays whatever happens
		s.fail(f.name, errors.New(v.reason))
		return
	}
	if !s.moved(f, v.to) {
		return
	}
	if kind := eventOf[v.to]; kind != "" {
		s.note(kind, f.name, v.reason)
	}
	// A writer may have opened it between the reading and the move.
	wasRead := f.id != id{}
	if wasRead && followed(v.to) && (writerOf(s.path(f.spot)) == writerAtWork || !f.isAt(s.path(f.spot))) {
		s.fetchBack(f)
	}
}

// moved moves a file, and keeps the ledger and the line up to date.
func (s *sender) moved(f *file, to folder) bool {
	from := f.spot
	if err := s.move(f, to, func(at spot) error { return s.enter(f, at) }); err != nil {
		_, statErr := os.Lstat(s.path(from))
		if !isBusy(err) && !errors.Is(statErr, fs.ErrNotExist) {
			s.refuse(f, err)
		}
		return false
	}
	if from.in == sending {
		s.line.remove(from.stored)
	}
	if to == sending {
		s.line.add(waiter{Stored: f.stored, Landed: s.landingOf(f)})
	}
	return true
}

// landingOf is when a file landed, by this machine's clock.
func (j *judge) landingOf(f *file) time.Time { return arrival(f.info).Add(-j.skew) }

// refuse leaves a file where it is for the next try.
func (s *sender) refuse(f *file, err error) {
	s.fail(f.name, err)
	w := s.line.find(f.stored)
	if f.in == sending && w != nil {
		s.refused = true
		s.line.unsaved = s.line.unsaved || w.Refusal != err.Error()
		w.Refusal = err.Error()
	}
}

func (s *sender) saveNotes() {
	if err := s.line.save(s.Sender); err != nil {
		s.fail("", fmt.Errorf("cannot write %s: %w", notesPath(s.Sender), rootCause(err)))
	}
}

// finish waits for the broker's last answers.
func (s *sender) finish() error {
	s.drain()
	if s.link != nil {
		s.link.close()
	}
	if s.locked() { // --resend runs beside the sender that owns the notes
		s.saveNotes()
	}
	return s.err()
}

package station

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"protect/protect/journal"
	"protect/protect/rules"
	"protect/protect/text"
)

// sender takes files through the folders. One goroutine makes every change.
type sender struct {
	*rules.Sender
	recorder
	archive
	window
	ctx     context.Context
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
func (job Job) Send(ctx context.Context) error {
	s := newSender(ctx, job)
	defer s.close()
	if err := s.open(); err != nil {
		return fmt.Errorf("%s: %w", s.Name, err)
	}
	if job.Watch {
		s.watch()
	} else {
		s.review(time.Now())
		s.enqueue(sending)
		s.enqueue(inbox)
		for s.step() {
		}
	}
	return s.finish()
}

// Resend publishes the files of sendback/ that match glob, and leaves them there. It needs no
// lock, so it works beside a watcher.
func (job Job) Resend(ctx context.Context, glob string) error {
	s := newSender(ctx, job)
	var err error
	if s.queue, err = job.sentFiles(glob); err != nil {
		return err
	}
	for s.step() {
	}
	return s.finish()
}

// ErrNoMatch says that there is nothing to send again.
var ErrNoMatch = errors.New("no file in sendback/ matches")

func (job Job) sentFiles(glob string) (found []spot, err error) {
	names, err := list(sendback.of(job.Sender))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	matches := func(name string) bool {
		matched, _ := filepath.Match(strings.ToLower(glob), strings.ToLower(name))
		return matched
	}
	for _, name := range names {
		if matches(name) || matches(untagged(name)) {
			found = append(found, spot{sendback, name})
		}
	}
	if found == nil {
		return nil, text.Hint(fmt.Errorf("%w %q", ErrNoMatch, glob), "give a name or a pattern without a folder, in quotes: '*_20200410*'")
	}
	return found, nil
}

func (s *sender) enqueue(in folder) {
	names, err := list(in.of(s.Sender))
	if err != nil {
		s.fail("", fmt.Errorf("cannot list the files: %w", err))
	}
	s.queue = slices.Grow(s.queue, len(names))
	for _, name := range names {
		s.queue = append(s.queue, spot{in, name})
	}
}

// step deals with the next file of the queue, and reports whether there was one.
func (s *sender) step() bool {
	if len(s.queue) == 0 || s.ctx.Err() != nil {
		s.queue, s.taken, s.ahead = nil, 0, nil
		return false
	}
	if s.taken%batchAhead == 0 && len(s.queue) > batchAhead {
		s.readAhead(s.queue[batchAhead:min(2*batchAhead, len(s.queue))])
	}
	at := s.queue[0]
	defer delete(s.ahead, at)
	s.queue, s.taken = s.queue[1:], s.taken+1
	if s.take(at); s.Progress != nil {
		s.Progress(s.taken, s.taken+len(s.queue))
	}
	return true
}

// take judges one file and acts on the verdict.
func (s *sender) take(at spot) {
	defer s.collect()
	if at.in != inbox && (s.offline() || s.inFlight(at)) {
		return
	}
	f, v, err := s.examine(at, time.Now())
	switch {
	case errors.Is(err, fs.ErrNotExist), isBusy(err):
	case err != nil:
		s.fail(f.name, fmt.Errorf("cannot read: %w", pathless(err)))
	case v.to == sending:
		// It leaves the inbox even when the broker is down, so that it cannot expire.
		if f.in != inbox || s.moved(f, sending, nil) {
			s.publish(f)
		}
	case v.to != "":
		s.putAway(f, v)
	}
}

var eventOf = map[folder]journal.Kind{duplicates: Duplicate, expired: Expired, rejected: Rejected}

// putAway moves a file to the folder where it stays, unless it turns out to have changed.
func (s *sender) putAway(f *file, v verdict) {
	if f.in == sendback { // it was to be sent again, and stays whatever happens
		s.fail(f.name, errors.New(v.reason))
		return
	}
	follow := func(at spot) {
		if err := s.ledger.add(at, f.info); err != nil {
			s.fail("", fmt.Errorf("cannot write the ledger: %w", err))
		}
	}
	if !followed(v.to) {
		follow = nil
	}
	if !s.moved(f, v.to, follow) {
		return
	}
	if kind := eventOf[v.to]; kind != "" {
		s.note(kind, f.name, v.reason)
	}
	// Size and time miss a rewrite within one tick of the clock, so compare the bytes.
	if wasRead := f.id != (id{}); wasRead && followed(v.to) && !f.isAt(s.path(f.spot)) {
		s.fetchBack(f)
	}
}

func (s *sender) moved(f *file, to folder, before func(spot)) bool {
	err := s.move(f, to, before)
	if err != nil && !isBusy(err) {
		if _, statErr := os.Lstat(s.path(f.spot)); !errors.Is(statErr, fs.ErrNotExist) {
			s.fail(f.name, err)
			s.refused = s.refused || f.in == sending
		}
	}
	return err == nil
}

// finish waits for the broker's last answers.
func (s *sender) finish() error {
	if s.drain(); s.link != nil {
		s.link.close()
	}
	return s.err()
}

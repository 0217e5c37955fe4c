package station

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"protect/protect/state"
)

// Status is what the folders hold, and whether files can flow.
type Status struct {
	Name      string `json:"name"`
	Waiting   int    `json:"waiting"` // in the inbox
	Sending   int    `json:"sending"`
	Sent      int    `json:"sent"`
	Duplicate int    `json:"duplicate"`
	Expired   int    `json:"expired"`
	Rejected  int    `json:"rejected"`
	Watcher   bool   `json:"watcher"`
	Connected bool   `json:"connected"`
}

// Count returns the part of the status that the folders show.
func (job Job) Count() (Status, error) {
	status, errs := Status{Name: job.Name}, checkInbox(job.Sender)
	for in, count := range map[folder]*int{
		inbox: &status.Waiting, sending: &status.Sending, sendback: &status.Sent,
		duplicates: &status.Duplicate, expired: &status.Expired, rejected: &status.Rejected,
	} {
		if err := each(in.of(job.Sender), func(string) { *count++ }); !errors.Is(err, fs.ErrNotExist) {
			errs = errors.Join(errs, err)
		}
	}
	return status, errs
}

// Status also tries the broker and the exchange. The status is of use even with an error.
func (job Job) Status(ctx context.Context) (Status, error) {
	status, countErr := job.Count()
	unlock, err := state.Lock(watcherLock(job.Sender), 0)
	if status.Watcher = errors.Is(err, state.ErrBusy); err == nil {
		unlock()
	}
	l, err := dial(ctx, job.Sender, func(l *link) error {
		if job.Exchange == "" { // the default exchange always exists, and may not be asked about
			return nil
		}
		return l.ExchangeDeclarePassive(job.Exchange, "direct", true, false, false, false, nil)
	})
	if status.Connected = err == nil; status.Connected {
		l.close()
	}
	return status, errors.Join(countErr, err)
}

var actions = map[folder]string{"": "wait", sending: "send", sendback: "sent", duplicates: "duplicate", expired: "expire", rejected: "reject"}

// DryRun says what Send would do with each file or, given a glob, what Resend would.
func (job Job) DryRun(glob string, say func(action, file, reason string)) (err error) {
	s := newSender(context.Background(), job)
	if err := checkInbox(job.Sender); err != nil {
		return err
	}
	if s.index, err = openIndex(private.of(job.Sender), os.O_RDONLY); err != nil {
		return err
	}
	defer s.index.close()
	if glob != "" {
		s.queue, err = job.sentFiles(glob)
	} else {
		if _, err := os.Stat(sending.of(job.Sender)); err == nil {
			s.enqueue(sending)
		}
		s.enqueue(inbox)
	}
	for _, at := range s.queue {
		if f, v, err := s.examine(at, time.Now()); err == nil {
			say(actions[v.to], f.name, v.reason)
		} else if !errors.Is(err, fs.ErrNotExist) {
			say(actions[""], f.name, pathless(err).Error())
		}
	}
	s.pending = nil // a dry run leaves the log alone too
	return errors.Join(err, s.err())
}

package station

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"time"
)

// Counts is how many files each folder holds.
type Counts struct {
	Waiting   int `json:"waiting"` // in the inbox
	Sending   int `json:"sending"`
	Sent      int `json:"sent"`
	Duplicate int `json:"duplicate"`
	Expired   int `json:"expired"`
	Rejected  int `json:"rejected"`
}

// Status is what the folders hold, and whether files can flow.
type Status struct {
	Name string `json:"name"`
	Counts
	Watcher    bool          `json:"watcher"`
	Connected  bool          `json:"connected"`
	LastSent   SentFile      `json:"last_sent,omitzero"`
	Files      []WaitingFile `json:"files"` // those in sending/, then those in the inbox, each in their order
	Subfolders []string      `json:"subfolders,omitempty"`
}

// SentFile is a file that the broker confirmed.
type SentFile struct {
	File string    `json:"file"`
	Time time.Time `json:"time"`
}

// WaitingFile is a file that has not gone yet.
type WaitingFile struct {
	File   string    `json:"file"`
	Since  time.Time `json:"since"`
	Reason string    `json:"reason"`
}

func (job Job) count() (counts Counts, errs error) {
	for in, count := range map[folder]*int{
		inbox: &counts.Waiting, sending: &counts.Sending, sendback: &counts.Sent,
		duplicates: &counts.Duplicate, expired: &counts.Expired, rejected: &counts.Rejected,
	} {
		if err := each(in.of(job.Sender), func(string) { *count++ }); !errors.Is(err, fs.ErrNotExist) {
			errs = errors.Join(errs, err)
		}
	}
	return counts, errs
}

// Unsent is how many files wait in the inbox and in sending/.
func (job Job) Unsent() (n int) {
	for _, in := range []folder{inbox, sending} {
		_ = each(in.of(job.Sender), func(string) { n++ }) // a pass has reported a folder that cannot be read
	}
	return n
}

// onlooker is a sender that takes no lock and must change nothing.
func (job Job) onlooker() (s *sender, err error) {
	if err := checkInbox(job.Sender); err != nil {
		return nil, err
	}
	s = newSender(context.Background(), job)
	if err := s.line.load(job.Sender); err != nil {
		return nil, err
	}
	s.index, err = openIndex(private.of(job.Sender), os.O_RDONLY)
	return s, err
}

// Status also tries the broker and the exchange. The status is of use even with an error.
func (job Job) Status(ctx context.Context) (Status, error) {
	status := Status{Name: job.Name, Watcher: job.HasWatcher(), Files: []WaitingFile{}, Subfolders: subfolders(job.Sender)}
	brokerErr := job.tryBroker(ctx)
	status.Connected = brokerErr == nil
	var countErr error
	status.Counts, countErr = job.count()
	s, err := job.onlooker()
	if err != nil {
		return status, errors.Join(err, countErr, brokerErr)
	}
	defer s.close()
	status.LastSent = s.line.LastSent
	ready := "it goes with the next protect send"
	if status.Watcher {
		ready = "the watcher is about to take it"
	}
	outage := s.line.Outage
	if brokerErr != nil {
		outage = brokerErr.Error()
	} else if outage != "" {
		outage = "at the last try: " + outage
	}
	for _, w := range s.line.all() {
		reason := cmp.Or(outage, w.Refusal, ready)
		if first := s.line.ahead(w.Stored); first != nil && outage == "" {
			reason = "it must follow " + first.Stored
		}
		status.Files = append(status.Files, WaitingFile{untagged(w.Stored), w.Landed.In(job.Zone), reason})
	}
	s.enqueueInbox()
	s.foresee(func(f *file, v verdict) {
		if v.to != "" {
			v.reason = ready
		}
		status.Files = append(status.Files, WaitingFile{f.name, arrival(f.info).In(job.Zone), v.reason})
	})
	return status, errors.Join(countErr, brokerErr)
}

func (job Job) tryBroker(ctx context.Context) error {
	l, err := dial(ctx, job.Sender, false, func(l *link) error {
		if job.Exchange == "" { // the default exchange always exists, and may not be asked about
			return nil
		}
		return l.ExchangeDeclarePassive(job.Exchange, "direct", true, false, false, false, nil)
	})
	if err == nil {
		l.close()
	}
	return err
}

// foresee judges the files of the queue without acting.
func (s *sender) foresee(visit func(*file, verdict)) {
	for _, at := range s.queue {
		f, v, err := s.examine(at, time.Now())
		switch {
		case err == nil:
			visit(f, v)
		case f.info != nil && !errors.Is(err, fs.ErrNotExist):
			visit(f, verdict{reason: pathless(err).Error()})
		}
	}
}

var actions = map[folder]string{
	"": "wait", sending: "send", sendback: "sent", duplicates: "duplicate", expired: "expire", rejected: "reject",
}

// DryRun says what Send would do with each file or, given a glob, what Resend would.
func (job Job) DryRun(glob string, say func(action, file, reason string)) error {
	s, err := job.onlooker()
	if err != nil {
		return err
	}
	defer s.close()
	if glob != "" {
		s.queue, err = s.matching(glob)
	} else {
		s.enqueueSending()
		s.enqueueInbox()
		for _, name := range subfolders(job.Sender) {
			say("skip", name, inSubfolder)
		}
	}
	s.foresee(func(f *file, v verdict) { say(actions[v.to], f.name, v.reason) })
	return errors.Join(err, s.failures())
}

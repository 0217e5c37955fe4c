package station

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"protect/protect/journal"
	"protect/protect/rules"
	"protect/protect/state"
	"protect/protect/text"
)

// A pass beside a watcher creates the file "ask". The watcher makes the pass, writes "answer",
// and deletes "ask". Files work on every system, and for exactly the users of the archive.
func askPath(s *rules.Sender) string    { return filepath.Join(private.of(s), "ask") }
func answerPath(s *rules.Sender) string { return filepath.Join(private.of(s), "answer") }

type answer struct {
	state.Header
	Events  []journal.Event `json:"events"`
	Failure string          `json:"failure,omitempty"`
	Hints   []string        `json:"hints,omitempty"`
}

const answerVersion = 1

// HasWatcher reports whether a send --watch has the folders.
func (job Job) HasWatcher() bool {
	return isLocked(watcherLock(job.Sender)) && isLocked(inboxLock(job.Sender))
}

func isLocked(path string) bool {
	unlock, err := state.Lock(path, 0)
	if err == nil {
		unlock()
	}
	return errors.Is(err, state.ErrBusy)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func (job Job) askWatcher(ctx context.Context) error {
	reply, err := job.awaitAnswer(ctx)
	if err != nil {
		return fmt.Errorf("%s: %w", job.Name, err)
	}
	for _, event := range reply.Events {
		if job.Tell != nil {
			job.Tell(event)
		}
	}
	if reply.Failure == "" {
		return nil
	}
	err = errors.New(reply.Failure)
	for _, hint := range reply.Hints {
		err = text.Hint(err, "%s", hint)
	}
	return err
}

func (job Job) awaitAnswer(ctx context.Context) (reply answer, err error) {
	limit := max(time.Minute, 3*job.Timeout) // it may be in one try that must time out, and then make ours
	unlock, err := state.Lock(askPath(job.Sender), limit)
	if err != nil {
		return reply, err
	}
	defer unlock()
	_ = os.Remove(answerPath(job.Sender))
	defer os.Remove(answerPath(job.Sender))
	request, err := state.OpenAppend(askPath(job.Sender))
	if err != nil {
		return reply, fmt.Errorf("cannot ask the watcher: %w", err)
	}
	_ = request.Close()
	for deadline := time.Now().Add(limit); exists(askPath(job.Sender)); time.Sleep(50 * time.Millisecond) {
		switch {
		case !job.HasWatcher():
			return reply, text.Hint(errors.New("the watcher ended before it answered"), "run protect send again")
		case ctx.Err() != nil, time.Now().After(deadline):
			return reply, text.Hint(errors.New("the watcher has not finished yet"), "protect send --status shows what still waits")
		}
	}
	err = state.Load(answerPath(job.Sender), answerVersion, &reply)
	if err == nil && reply.Version == 0 {
		err = text.Hint(errors.New("the watcher has tried, but could not write the result"), "is the disk full?")
	}
	return reply, err
}

// answerPass makes a whole pass now, whatever has failed before, and writes down how it went.
func (s *sender) answerPass() {
	var reply answer
	tell := s.Tell
	defer func() { s.Tell = tell }()
	s.Tell = func(event journal.Event) {
		reply.Events = append(reply.Events, event)
		if tell != nil {
			tell(event)
		}
	}
	s.faults = nil
	s.redial.until = time.Time{}
	s.queue = nil
	s.connect()
	s.enqueueSending()
	s.enqueueInbox()
	s.work()
	s.drain()
	if s.ctx.Err() != nil {
		return
	}
	s.saveNotes()
	s.flush()
	if err := s.failures(); err != nil {
		reply.Failure = err.Error()
		reply.Hints = text.Hints(err)
	}
	_ = state.Save(answerPath(s.Sender), answerVersion, &reply) // the one who asked reports a missing answer
	_ = os.Remove(askPath(s.Sender))
}

package pass

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"protect/protect/decide"
	"protect/protect/journal"
	"protect/protect/notify"
	"protect/protect/rules"
	"protect/protect/state"
	"protect/protect/text"
)

const (
	stateVersion = 2
	maxUnlogged  = 1000 // events kept while the log cannot be written
)

// State is the content of the state file.
type State struct {
	state.Header
	Owner string `json:"rules,omitempty"` // the path of the rules file that made the last pass
	decide.Memory
	Notifiers []string      `json:"notifiers,omitempty"` // their names in the last pass, to notice one that is renamed
	Outbox    notify.Outbox `json:"pending,omitempty"`
	// Unlogged is saved before anything is done, so that a crash leaves no decision unexplained.
	Unlogged []journal.Event `json:"unlogged,omitempty"`
}

// ReadState reads the state without the lock: it is only ever replaced whole.
func ReadState(file *rules.File) (*State, error) {
	s := &State{}
	if err := state.Load(file.State, stateVersion, s); err != nil {
		return &State{}, err
	}
	return s, nil
}

// store is the state, locked for change.
type store struct {
	*State
	file    *rules.File
	unlock  func()
	damaged error // to be reported when the work is done
	unsaved error // why the latest save failed
}

func openStore(file *rules.File, wait time.Duration) (*store, error) {
	unlock, err := state.Lock(file.State, wait)
	switch {
	case errors.Is(err, state.ErrBusy):
		return nil, fmt.Errorf("another protect is running: %w", err)
	case errors.Is(err, fs.ErrPermission), errors.Is(err, fs.ErrNotExist):
		return nil, text.Hint(err, "this user needs to write in the state's folder; the rules file can name another with state =")
	case err != nil:
		return nil, err
	}
	s := &store{file: file, unlock: unlock}
	s.State, err = ReadState(file)
	if errors.Is(err, state.ErrDamaged) {
		aside := file.State + ".damaged-" + time.Now().Format("20060102-150405")
		s.damaged = fmt.Errorf("%w; it is now %s, and clocks, cooldowns and pauses start afresh", err, aside)
		err = os.Rename(file.State, aside)
	}
	if err == nil {
		err = s.CheckOwner(file)
	}
	if err != nil {
		unlock()
		return nil, err
	}
	return s, nil
}

func (s *store) save() error {
	s.unsaved = state.Save(s.file.State, stateVersion, s.State)
	return s.unsaved
}

// log moves the unlogged events to the log, and saves.
func (s *store) log() (logErr, saveErr error) {
	if len(s.Unlogged) == 0 {
		return nil, nil
	}
	err := journal.Append(s.file.Log, s.Unlogged)
	s.Unlogged = s.Unlogged[max(0, len(s.Unlogged)-maxUnlogged):]
	if err == nil {
		s.Unlogged = nil
	}
	return err, s.save()
}

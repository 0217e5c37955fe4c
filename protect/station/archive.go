package station

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"protect/protect/rules"
	"protect/protect/state"
	"protect/protect/text"
)

// skewStep is above the tick of a local disk's clock, which is no skew.
const skewStep = 100 * time.Millisecond

// archive is an inbox and the folders behind it, locked for one sender.
type archive struct {
	judge
	ledger ledger
	unlock []func()
}

func watcherLock(s *rules.Sender) string { return filepath.Join(private.of(s), "watcher") }

func inboxLock(s *rules.Sender) string { return filepath.Join(s.Inbox, string(private)) }

func checkInbox(s *rules.Sender) error {
	if info, err := os.Stat(s.Inbox); err != nil || !info.IsDir() {
		return text.Hint(fmt.Errorf("the inbox %s is not a folder that this user can open", s.Inbox), "check the path, or create it")
	}
	return nil
}

func (a *archive) open() (err error) {
	if err := checkInbox(a.Sender); err != nil {
		return err
	}
	// Another rules file may name the same inbox, or the same archive.
	if err := a.lock(inboxLock(a.Sender), "inbox "+a.Inbox); err != nil {
		return err
	}
	if err := a.makeFolders(); err != nil {
		return err
	}
	if err := a.lock(filepath.Join(private.of(a.Sender), "archive"), "archive "+a.Archive); err != nil {
		return err
	}
	if a.watching {
		if err := a.lock(watcherLock(a.Sender), "archive "+a.Archive); err != nil {
			return err
		}
	}
	if a.index, err = openIndex(private.of(a.Sender), os.O_RDWR); err != nil {
		return err
	}
	if err := a.line.load(a.Sender); err != nil {
		return err
	}
	a.ledger.dir = private.of(a.Sender)
	return a.probe()
}

func (a *archive) lock(path, what string) error {
	unlock, err := state.Lock(path, time.Second) // --status holds a lock for a moment
	if errors.Is(err, state.ErrBusy) {
		return text.Hint(fmt.Errorf("another sender is using the %s", what), "protect send --status says whether it is a watcher")
	}
	if err == nil {
		a.unlock = append(a.unlock, unlock)
	}
	return err
}

func (a *archive) locked() bool { return len(a.unlock) > 0 }

func (a *archive) makeFolders() error {
	in, _ := os.Stat(a.Inbox)
	for _, name := range append([]string{string(private)}, rules.ArchiveFolders...) {
		dir := folder(name).of(a.Sender)
		if err := state.MkdirAll(dir); err != nil {
			return fmt.Errorf("cannot make the archive: %w", err)
		}
		if info, err := os.Stat(dir); err == nil && os.SameFile(in, info) {
			return fmt.Errorf("the inbox and %s are the same folder", dir)
		}
	}
	return nil
}

// probe takes an empty file through every folder. That shows that renames work, even across
// bind mounts, and what time it is on the inbox's file system.
func (a *archive) probe() error {
	const name = ".protect.probe"
	at := a.path(spot{inbox, name})
	defer func() { _ = os.Remove(at) }()
	_ = os.Remove(at)
	err := os.WriteFile(at, nil, 0o666)
	if info, statErr := os.Stat(at); err == nil && statErr == nil {
		a.skew = time.Until(info.ModTime()).Truncate(skewStep)
	}
	for _, to := range rules.ArchiveFolders {
		next := a.path(spot{folder(to), name})
		if err = os.Rename(at, next); isCrossDevice(err) {
			return text.Hint(fmt.Errorf("%s is on another file system than the inbox", filepath.Dir(next)),
				"only a rename moves a file safely; put the archive on the inbox's disk")
		} else if err == nil {
			at = next
		}
	}
	return nil // any other trouble shows with the files that it hits
}

func (a *archive) close() {
	a.index.close()
	a.ledger.close()
	for _, unlock := range a.unlock {
		unlock()
	}
}

// move renames a file into a folder, never over another. before hears the new spot first,
// and may forbid the move.
func (a *archive) move(f *file, to folder, before func(spot) error) error {
	dir := to.of(a.Sender)
	stored, err := f.freeName(dir, f.name)
	if err == nil && before != nil {
		if err := before(spot{to, stored}); err != nil {
			return err
		}
	}
	if err == nil {
		err = os.Rename(a.path(f.spot), filepath.Join(dir, stored))
	}
	if errors.Is(err, fs.ErrNotExist) && state.MkdirAll(dir) == nil { // someone cleared up by deleting the folder
		err = os.Rename(a.path(f.spot), filepath.Join(dir, stored))
	}
	if err != nil {
		return fmt.Errorf("cannot move to %s: %w", dir, pathless(err))
	}
	f.spot = spot{to, stored}
	return nil
}

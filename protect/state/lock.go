// Package state locks, loads and atomically saves the files that protect keeps.
package state

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// ErrBusy says that another process holds the lock.
var ErrBusy = errors.New("locked by another process")

// Lock takes the lock that guards path, waiting for it at most wait. The kernel drops the
// lock when the process dies, and child processes do not inherit it.
func Lock(path string, wait time.Duration) (unlock func(), err error) {
	name := LockFile(path)
	if err := create(name, path); err != nil {
		return nil, fmt.Errorf("cannot lock: %w", err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), wait)
	defer cancel()
	lock := flock.New(name)
	held, err := lock.TryLock()
	if err == nil && !held {
		_, err = lock.TryLockContext(ctx, 20*time.Millisecond)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("%s is %w", path, ErrBusy)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot lock: %w", err)
	}
	return func() { _ = lock.Unlock() }, nil
}

// LockFile names the file that Lock locks.
func LockFile(path string) string { return path + ".lock" }

// create makes an empty file unless it exists, for the same users as the file like.
func create(path, like string) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	access := accessFor(like)
	access.giveAway(path)
	_ = file.Chmod(access.mode) // some file systems have no modes
	return file.Close()
}

// OpenAppend opens a log, creating it for the users of its folder.
func OpenAppend(path string) (*os.File, error) {
	if err := create(path, filepath.Dir(path)); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_APPEND|os.O_RDWR, 0)
}

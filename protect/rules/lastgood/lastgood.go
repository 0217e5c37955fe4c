// Package lastgood keeps a copy of the last rules that loaded, and falls back on it.
package lastgood

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"protect/protect/rules"
	"protect/protect/state"
	"protect/protect/text"
)

// Rules are the rules in force.
type Rules struct {
	*rules.File
	Refused error // why the file was not used; nil if it was

	// Copy is the file that stands in for a refused one, or that lends its receivers to one that
	// has no rule. It is empty if the file is used as it is.
	Copy string
	Kept time.Time // when Copy was written

	beside string // the state beside which Copy lies
}

// Load reads the rules at path. It fails only if neither they nor their copy can be used.
func Load(path string) (*Rules, error) {
	file, refused := rules.Load(path)
	if refused == nil && len(file.Rules) > 0 {
		return &Rules{File: file}, nil
	}
	last, err := loadCopy(path)
	switch {
	case refused == nil && last != nil && len(last.Rules) > 0:
		last.lendTo(file)
		return last, nil
	case refused == nil:
		return &Rules{File: file}, nil
	case last == nil:
		return nil, errors.Join(refused, err)
	}
	last.Refused = refused
	// Rules that were taken out on purpose must not come back through a later typing error.
	if emptied, err := readCopy(last.beside+emptiedSuffix, path); err == nil {
		if file, err := emptied.parse(path); err == nil {
			last.lendTo(file)
		}
	}
	return last, nil
}

// loadCopy returns neither rules nor an error if no copy was ever kept.
func loadCopy(path string) (*Rules, error) {
	statePath, found, err := findCopy(path)
	if errors.Is(err, fs.ErrPermission) {
		err = fmt.Errorf("cannot read the last rules that loaded: %w", err)
		return nil, text.Hint(err, "use sudo, or the user that cron runs protect as")
	}
	if found == nil {
		return nil, err
	}
	file, err := found.parse(path)
	if err != nil {
		return nil, fmt.Errorf("the last rules that loaded, in %s, cannot be used either", found.Path)
	}
	return &Rules{File: file, Copy: found.Path, Kept: found.Info.ModTime(), beside: statePath}, nil
}

// lendTo puts in force a file that has no rule, with what it needs to say so to those who
// listened before: their tables, and the state that knows what they were told.
func (r *Rules) lendTo(emptied *rules.File) {
	builtIn := withText(emptied.Name, "")
	if emptied.State == builtIn.State {
		emptied.State = r.State
	}
	if emptied.Log == builtIn.Log {
		emptied.Log = r.Log
	}
	if emptied.Timezone == builtIn.Timezone {
		emptied.Timezone = r.Timezone
	}
	for _, n := range r.Notifiers {
		if !slices.ContainsFunc(emptied.Notifiers, func(own *rules.Notifier) bool { return own.Name == n.Name }) {
			emptied.Notifiers = append(emptied.Notifiers, n)
		}
	}
	emptied.Secrets = append(emptied.Secrets, r.Secrets...)
	r.File = emptied
}

// withText is the rules file at path if it held that text, or an empty file if those are no rules.
func withText(path, written string) *rules.File {
	file, err := rules.Parse(path, filepath.Dir(path), written)
	if err != nil {
		return &rules.File{}
	}
	return file
}

// Keep saves the copy. The caller holds the state's lock.
func (r *Rules) Keep() error {
	var err error
	switch {
	case r.Refused != nil:
	case r.Copy != "":
		err = writeCopy(r.beside+emptiedSuffix, r.File)
	default:
		_ = os.Remove(r.State + emptiedSuffix) // there seldom is one
		err = writeCopy(r.State+copySuffix, r.File)
		noteState(r.File)
	}
	if err != nil {
		return fmt.Errorf("cannot keep a copy of the rules: %w", err)
	}
	return nil
}

// Path is the absolute path of a rules file. Links are not followed: deployments repoint them.
func Path(name string) string {
	path, err := filepath.Abs(name)
	if err != nil {
		return name
	}
	return path
}

// SameFile reports whether two paths lead to one file, or would if it existed.
func SameFile(a, b string) bool {
	same := func(a, b string) bool {
		first, firstErr := os.Stat(a)
		second, secondErr := os.Stat(b)
		return a == b || firstErr == nil && secondErr == nil && os.SameFile(first, second)
	}
	return same(a, b) || filepath.Base(a) == filepath.Base(b) && same(filepath.Dir(a), filepath.Dir(b))
}

func stateNote(path string) state.Note { return state.NoteOn(Path(path), "state") }

package station

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"protect/protect/rules"
	"protect/protect/state"
)

// waiter is a file in sending/.
type waiter struct {
	Stored  string    `json:"stored"`
	Landed  time.Time `json:"landed"`
	Refusal string    `json:"refusal,omitempty"` // why its last try failed

	turn int
}

// notes is what a sender knows beyond its folders. Without it no file is lost: those in
// sending/ then go by the times at which they were written.
type notes struct {
	state.Header
	Waiters    []*waiter `json:"waiting,omitempty"` // only on disk
	Outage     string    `json:"outage,omitempty"`  // why the broker last took nothing
	LastSent   SentFile  `json:"last_sent,omitzero"`
	Subfolders []string  `json:"subfolders,omitempty"` // those that the log has told of
}

const notesVersion = 1

// line keeps the files in sending/ in the order in which they came.
type line struct {
	notes
	families map[string][]*waiter
	turns    int
	unsaved  bool
}

func notesPath(s *rules.Sender) string { return filepath.Join(private.of(s), "notes.json") }

func (l *line) load(s *rules.Sender) error {
	err := state.Load(notesPath(s), notesVersion, &l.notes)
	if errors.Is(err, state.ErrDamaged) {
		l.notes = notes{}
	} else if err != nil {
		return err
	}
	for _, w := range l.Waiters {
		if w != nil {
			l.add(*w)
		}
	}
	l.Waiters = nil
	l.unsaved = false
	return l.refresh(s)
}

func (l *line) save(s *rules.Sender) error {
	if !l.unsaved {
		return nil
	}
	l.unsaved = false
	saved := l.notes
	saved.Waiters = l.all()
	return state.Save(notesPath(s), notesVersion, &saved)
}

// refresh makes the line agree with sending/, which a crash or a person may have changed.
func (l *line) refresh(s *rules.Sender) error {
	files, err := listByTime(sending.of(s))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	present := map[string]bool{}
	for _, f := range files {
		present[f.name] = true
		if l.find(f.name) == nil {
			l.add(waiter{Stored: f.name, Landed: time.Unix(0, f.written)})
		}
	}
	for _, w := range l.all() {
		if !present[w.Stored] {
			l.remove(w.Stored)
		}
	}
	return nil
}

func (l *line) add(w waiter) {
	if l.families == nil {
		l.families = map[string][]*waiter{}
	}
	l.remove(w.Stored)
	l.turns++
	w.turn = l.turns
	family := familyOf(w.Stored)
	l.families[family] = append(l.families[family], &w)
}

func (l *line) remove(stored string) {
	family := familyOf(stored)
	l.families[family] = slices.DeleteFunc(l.families[family], func(w *waiter) bool { return w.Stored == stored })
	if len(l.families[family]) == 0 {
		delete(l.families, family)
	}
	l.unsaved = true
}

func (l *line) all() (waiters []*waiter) {
	for _, family := range l.families {
		waiters = append(waiters, family...)
	}
	slices.SortFunc(waiters, func(a, b *waiter) int { return cmp.Compare(a.turn, b.turn) })
	return waiters
}

func (l *line) find(stored string) *waiter {
	for _, w := range l.families[familyOf(stored)] {
		if w.Stored == stored {
			return w
		}
	}
	return nil
}

// ahead returns the first file of a family, unless that is the one asked about.
func (l *line) ahead(stored string) *waiter {
	family := l.families[familyOf(stored)]
	if len(family) == 0 || family[0].Stored == stored {
		return nil
	}
	return family[0]
}

// previousVersion returns the last file of the same name that waits before this one, or "".
func (l *line) previousVersion(at spot) (stored string) {
	for _, w := range l.families[familyOf(at.stored)] {
		if at == (spot{sending, w.Stored}) {
			break
		}
		if untagged(w.Stored) == untagged(at.stored) {
			stored = w.Stored
		}
	}
	return stored
}

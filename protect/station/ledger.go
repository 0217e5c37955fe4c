package station

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"protect/protect/state"
)

// The ledger notes each file as it is put away, which keep goes by. Where the system does not
// tell of writers, one may only have paused, and a rename does not stop it. So the ledger has
// the size and time of such a file, and for at least followFor one that grows is fetched back.
const (
	followFor = 24 * time.Hour
	finished  = -1                  // in place of the size of a file that is not followed
	ledgerDay = "2006-01-02.ledger" // a file for each day in UTC; another format takes another name
)

// entry is a line of the ledger.
type entry struct {
	spot
	filed, size, modified int64 // the times are Unix nanoseconds
}

func (e entry) String() string {
	return fmt.Sprintf("%d %d %d %s %q", e.filed, e.size, e.modified, e.in, e.stored)
}

// parseEntry refuses a torn line, and one that points out of the archive.
func parseEntry(line string) (e entry, ok bool) {
	field := strings.SplitN(line, " ", 5)
	if len(field) < 5 {
		return e, false
	}
	var errs [4]error
	e.filed, errs[0] = strconv.ParseInt(field[0], 10, 64)
	e.size, errs[1] = strconv.ParseInt(field[1], 10, 64)
	e.modified, errs[2] = strconv.ParseInt(field[2], 10, 64)
	e.stored, errs[3] = strconv.Unquote(field[4])
	e.in = folder(field[3])
	return e, errors.Join(errs[:]...) == nil && followed(e.in) && filepath.IsLocal(e.stored) && filepath.Base(e.stored) == e.stored
}

// followed leaves out expired/: such a file stays too old however it grows.
func followed(f folder) bool { return f == sendback || f == duplicates || f == rejected }

type ledger struct {
	dir  string
	file *os.File
}

func (l *ledger) add(e entry) (err error) {
	now, line := time.Now(), ""
	if path := filepath.Join(l.dir, now.UTC().Format(ledgerDay)); l.file == nil || l.file.Name() != path {
		l.close()
		if l.file, err = state.OpenAppend(path); err != nil {
			return err
		}
		line = "\n" // in case the last line was torn
	}
	if _, err = l.file.WriteString(line + e.String() + "\n"); err != nil {
		l.close()
	}
	return err
}

func (l *ledger) close() {
	_ = l.file.Close()
	l.file = nil
}

func readLedger(path string, visit func(entry)) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, maxFile) // a power cut can leave a long run of zeros
	for lines.Scan() {
		if e, ok := parseEntry(lines.Text()); ok {
			visit(e)
		}
	}
	return lines.Err()
}

// enter writes the ledger's line for a file that is about to move. A file that must be
// followed may not move without it.
func (s *sender) enter(f *file, at spot) error {
	if !followed(at.in) {
		return nil
	}
	e := entry{at, time.Now().UnixNano(), f.info.Size(), f.info.ModTime().UnixNano()}
	if f.writer == writerGone {
		e.size = finished
	}
	err := s.ledger.add(e)
	if err == nil {
		return nil
	}
	err = fmt.Errorf("cannot write the ledger: %w", err)
	if e.size != finished {
		return err
	}
	s.fail("", err)
	return nil
}

// review fetches back the files that changed after they were put away, and then prunes.
func (s *sender) review(now time.Time) {
	mark := filepath.Join(s.ledger.dir, "pruned")
	last, err := os.Stat(mark)
	pruning := s.Keep > 0 && (err != nil || now.Sub(last.ModTime()).Abs() > min(time.Hour, s.Keep/10))

	changed := map[spot]entry{}
	young := map[string]bool{}
	check := func(e entry) {
		delete(changed, e.spot) // the last line about a spot is the one that counts
		if e.size != finished && s.hasChanged(e) {
			changed[e.spot] = e
		}
		if pruning && e.in == sendback && now.Sub(time.Unix(0, e.filed)) < s.Keep {
			young[e.stored] = true
		}
	}
	var spent []string
	days, err := list(s.ledger.dir)
	for _, name := range days {
		day, notLedger := time.Parse(ledgerDay, name)
		age, path := now.Sub(day.AddDate(0, 0, 1)), filepath.Join(s.ledger.dir, name)
		if notLedger == nil && age > max(followFor, s.Keep) {
			spent = append(spent, path)
		}
		if notLedger == nil && (age <= followFor || pruning || slices.Contains(spent, path)) {
			err = errors.Join(err, readLedger(path, check))
		}
	}
	if err != nil {
		s.fail("", fmt.Errorf("cannot read the ledger: %w", err))
	}
	settled := err == nil
	for _, e := range changed {
		settled = s.follow(e) && settled
	}
	if !settled {
		return
	}
	for _, path := range spent {
		_ = os.Remove(path)
	}
	if pruning {
		s.prune(now, young)
		_ = state.WriteFile(mark, nil) // without it the next pass prunes again
	}
}

func (s *sender) hasChanged(e entry) bool {
	info, err := os.Lstat(s.path(e.spot))
	return err == nil && (info.Size() != e.size || info.ModTime().UnixNano() > e.modified)
}

// follow fetches back a file that its writer has added to. Any other change is a person's edit.
func (s *sender) follow(e entry) (done bool) {
	f := &file{spot: e.spot, name: untagged(e.stored)}
	var err error
	if f.info, err = os.Lstat(s.path(e.spot)); err != nil {
		return false
	}
	data, err := readFile(s.path(e.spot))
	if err != nil || e.in == rejected { // it is judged anew
		return s.fetchBack(f)
	}
	cut := min(max(e.size, 0), int64(len(data)))
	added := data[cut:]
	switch {
	case !s.index.has(idOf(f.name, contentOf(data[:cut]).sum)):
		s.note(Skipped, f.name, fmt.Sprintf("it was edited in %s/; to send the edit, move it to the inbox", e.in))
		e.size = finished
	case len(added) == 0, hasExtension(f.name, ".xml") && len(bytes.TrimSpace(added)) == 0:
		e.size = f.info.Size()
		e.modified = f.info.ModTime().UnixNano()
	default:
		return s.fetchBack(f)
	}
	return s.ledger.add(e) == nil
}

func (s *sender) fetchBack(f *file) bool {
	from := f.in
	if !s.moved(f, sending) {
		return false
	}
	s.note(Changed, f.name, fmt.Sprintf("it changed after it was read, so it is taken back from %s/", from))
	return true
}

// prune deletes from sendback/ what was both written and sent longer than keep ago.
func (s *sender) prune(now time.Time, young map[string]bool) {
	err := each(sendback.of(s.Sender), func(name string) {
		path := s.path(spot{sendback, name})
		if info, err := os.Lstat(path); err != nil || young[name] || now.Sub(info.ModTime()) < s.Keep {
			return
		}
		if err := os.Remove(path); err != nil {
			s.fail(name, fmt.Errorf("cannot prune: %w", pathless(err)))
			return
		}
		if s.note(Pruned, name, ""); len(s.pending) >= maxFlights {
			s.flush()
		}
	})
	if err != nil {
		s.fail("", fmt.Errorf("cannot prune: %w", err))
	}
}

package station

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"protect/protect/text"
)

// ErrNoMatch says that there is nothing to send again.
var ErrNoMatch = errors.New("no file in sendback/ or expired/ matches")

// Resend publishes the files of sendback/ that match glob, and leaves them there. Those of
// expired/ move to sending/, and go like any other. It works beside a watcher.
func (job Job) Resend(ctx context.Context, glob string) (err error) {
	s := newSender(ctx, job)
	defer s.close()
	if s.index, err = openIndex(private.of(job.Sender), os.O_RDONLY); err != nil {
		return err
	}
	found, err := s.matching(glob)
	if err != nil {
		return err
	}
	revived := false
	for _, at := range found {
		f := &file{spot: at, name: untagged(at.stored)}
		if at.in == sendback {
			s.queue = append(s.queue, at)
		} else if err := s.move(f, sending, nil); err != nil {
			s.fail(f.name, err)
		} else {
			revived = true
		}
	}
	s.work()
	err = s.finish()
	if revived {
		err = errors.Join(err, job.Send(ctx))
	}
	return err
}

// matching lists the files to send again, with the latest version of a name after the others.
func (j *judge) matching(glob string) (found []spot, err error) {
	matches := func(name string) bool {
		matched, _ := filepath.Match(strings.ToLower(glob), strings.ToLower(name))
		return matched
	}
	versions := map[string][]int{}
	for _, in := range []folder{sendback, expired} {
		files, err := listByTime(in.of(j.Sender))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, f := range files {
			name := untagged(f.name)
			if matches(f.name) || matches(name) {
				versions[name] = append(versions[name], len(found))
				found = append(found, spot{in, f.name})
			}
		}
	}
	if found == nil {
		return nil, text.Hint(fmt.Errorf("%w %q", ErrNoMatch, glob),
			"give a name or a pattern without a folder, in quotes: '*_20200410*'")
	}
	for name, places := range versions {
		last := places[len(places)-1]
		for _, place := range places[:len(places)-1] {
			c, err := contentAt(j.path(found[place]))
			if err == nil && j.index.isLatest(name, idOf(name, c.sum)) {
				found[place], found[last] = found[last], found[place]
			}
		}
	}
	return found, nil
}

package station

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"protect/protect/rules"
	"protect/protect/text"
)

// contentGrace is how long a file may stay unfinished before it is rejected.
const contentGrace = time.Minute

// spot is where a file is.
type spot struct {
	in     folder
	stored string // its name there, which may be tagged
}

// file is a file as it was when it was read.
type file struct {
	spot
	name string
	info fs.FileInfo
	data []byte // nil if it was not read, and once it is published
	content
	id id
	fileName
	code string
}

// verdict says where a file belongs. No folder means that it waits where it is.
type verdict struct {
	to     folder
	reason string
}

// judge decides about files and changes nothing. A pass and a dry run share it.
type judge struct {
	*rules.Sender
	index    index
	skew     time.Duration // of the inbox's clock, which may be a file server's
	watching bool
	ahead    map[spot]chan reading
}

func (j *judge) path(at spot) string { return filepath.Join(at.in.of(j.Sender), at.stored) }

// examine reads a file and judges it. A file that is gone gives fs.ErrNotExist.
func (j *judge) examine(at spot, now time.Time) (*file, verdict, error) {
	f := &file{spot: at, name: at.stored}
	if at.in != inbox {
		f.name = untagged(at.stored)
	}
	var err error
	if f.info, err = os.Lstat(j.path(at)); err != nil {
		return f, verdict{}, err
	}
	// A time in the future was set by hand or by a copy, which writers do last.
	quiet := now.Add(j.skew).Sub(f.info.ModTime()).Abs()
	after := func(wait time.Duration, v verdict) (*file, verdict, error) {
		if quiet < wait && at.in != sendback {
			return f, verdict{reason: fmt.Sprintf("until it has been unchanged for %s: %s", text.Duration(wait), v.reason)}, nil
		}
		return f, v, nil
	}
	isXML := hasExtension(f.name, ".xml")
	switch {
	case f.info.IsDir():
		return f, verdict{}, fs.ErrNotExist
	case !f.info.Mode().IsRegular():
		return after(j.Settle, verdict{rejected, "it is a link, a pipe or a device, not a file"})
	case f.info.Size() > maxFile:
		return after(j.Settle, verdict{rejected, fmt.Sprintf("it is larger than the limit of %d MiB", maxFile/text.MiB)})
	case !isXML && quiet < j.Settle && at.in != sendback:
		return after(j.Settle, verdict{reason: "only XML shows that it is complete"})
	}
	r, err := j.readNow(f)
	if err != nil {
		return f, verdict{}, err
	}
	f.data, f.content, f.id = r.data, r.content, idOf(f.name, r.sum)

	v, flaw := j.place(f, now), r.flaw
	switch {
	case flaw != nil && v.to == sending:
		return after(max(contentGrace, j.Settle), verdict{rejected, flaw.Error()})
	case flaw != nil, v.to == rejected && j.watching: // a watcher is quick enough to snatch a file that is about to be renamed
		return after(j.Settle, v)
	}
	return f, v, nil
}

func checkContent(data []byte, isXML bool) error {
	if len(data) == 0 {
		return errors.New("it is empty")
	}
	if isXML {
		if err := checkXML(data); err != nil {
			return fmt.Errorf("it is not well-formed XML: %s", text.Shorten(err.Error(), 200))
		}
	}
	return nil
}

// place judges a file by its name and by what was sent before.
func (j *judge) place(f *file, now time.Time) verdict {
	switch sent := j.index.has(f.id); {
	case f.in == sending && sent:
		return verdict{sendback, "the broker has confirmed it already"}
	case f.in == inbox && sent:
		return verdict{duplicates, "the same name and content were sent before"}
	case f.in == inbox && f.isIn(sending.of(j.Sender), f.name):
		return verdict{duplicates, "the same name and content are being sent"}
	}
	var err error
	if f.fileName, err = parseName(f.name); err != nil {
		return verdict{rejected, err.Error()}
	}
	for _, t := range j.Types {
		if !t.Pattern.MatchString(f.name) {
			continue
		}
		if age := now.Sub(f.time); f.in == inbox && t.MaxAge > 0 && age > t.MaxAge {
			return verdict{expired, fmt.Sprintf("by its name it is %s old, and max_age is %s", text.About(age), text.Duration(t.MaxAge))}
		}
		if f.code = t.Code; j.Role == "backup" && t.BackupCode != "" {
			f.code = t.BackupCode
		}
		return verdict{sending, "as " + f.code}
	}
	return verdict{rejected, "the name matches no type"}
}

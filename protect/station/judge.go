package station

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"protect/protect/rules"
	"protect/protect/station/wellformed"
	"protect/protect/text"
)

// How long a file must stay unchanged.
const (
	defaultSettle = 5 * time.Second        // when nothing else shows that it is complete
	contentGrace  = time.Minute            // before it is rejected as unfinished
	appendGap     = 200 * time.Millisecond // a script's >> closes the file after every line
)

// spot is where a file is.
type spot struct {
	in     folder
	stored string // its name there, which may be tagged
}

// file is a file as it was when it was read.
type file struct {
	spot
	name   string
	info   fs.FileInfo
	writer writer
	landed time.Time // zero when it is sent again
	data   []byte    // nil if it was not read, and once it is published
	content
	id id
	fileName
	code string
}

// verdict says where a file belongs. No folder means that it waits where it is.
type verdict struct {
	to     folder
	reason string
	again  time.Duration // when a file that waits is worth another look
}

// judge decides about files and changes nothing. A pass and a dry run share it.
type judge struct {
	*rules.Sender
	index    index
	line     line
	skew     time.Duration // of the inbox's clock, which may be a file server's
	watching bool
}

func (j *judge) path(at spot) string { return filepath.Join(at.in.of(j.Sender), at.stored) }

// examine reads a file and judges it. A file that is gone gives fs.ErrNotExist.
func (j *judge) examine(at spot, now time.Time) (*file, verdict, error) {
	f := &file{spot: at, name: untagged(at.stored)}
	var err error
	if f.info, err = os.Lstat(j.path(at)); err != nil {
		return f, verdict{}, err
	}
	// A time in the future was set by hand or by a copy, which writers do last.
	quiet := now.Add(j.skew).Sub(f.info.ModTime()).Abs()
	after := func(wait time.Duration, v verdict) verdict {
		if quiet >= wait || at.in == sendback {
			return v
		}
		reason := fmt.Sprintf("until it has been unchanged for %s: %s", text.Duration(wait), v.reason)
		return verdict{reason: reason, again: wait - quiet}
	}
	settle := cmp.Or(j.Settle, defaultSettle)
	switch {
	case f.info.IsDir():
		return f, verdict{}, fs.ErrNotExist
	case !f.info.Mode().IsRegular():
		return f, after(settle, reject("it is a link, a pipe or a device, not a file")), nil
	}
	f.writer = writerOf(j.path(at))
	if f.writer == writerAtWork {
		return f, verdict{reason: errBusy.Error(), again: min(quiet/2+time.Millisecond, appendGap)}, nil
	}
	if v := after(j.patience(f)); v.again > 0 {
		return f, v, nil
	}
	if f.info.Size() > maxFile {
		return f, reject(fmt.Sprintf("it is larger than the limit of %d MiB", maxFile/text.MiB)), nil
	}
	if f.data, err = read(j.path(at), f.info); err != nil {
		return f, verdict{}, err
	}
	f.content = contentOf(f.data)
	f.id = idOf(f.name, f.sum)

	v := j.place(f, now)
	flaw := checkContent(f.name, f.data)
	switch {
	case flaw != nil && v.to == sending:
		v = after(max(contentGrace, settle), reject(flaw.Error()))
	case flaw != nil, v.to == rejected && j.watching: // a watcher could snatch a file that is about to be renamed
		v = after(settle, v)
	}
	return f, v, nil
}

func reject(reason string) verdict { return verdict{to: rejected, reason: reason} }

// patience is how long a file that is not seen to be open must stay unchanged, and why.
func (j *judge) patience(f *file) (time.Duration, verdict) {
	switch {
	case hasExtension(f.name, ".xml"): // its content shows whether it is complete
		return 0, verdict{}
	case j.Settle > 0:
		return j.Settle, verdict{reason: "settle asks for that"}
	case f.writer == writerUnknown:
		return defaultSettle, verdict{reason: "the system does not tell this user whether it is still open"}
	case j.watching:
		return appendGap, verdict{reason: "a script may add to it"}
	}
	return 0, verdict{}
}

func checkContent(name string, data []byte) error {
	if len(data) == 0 {
		return errors.New("it is empty")
	}
	if hasExtension(name, ".xml") {
		if err := wellformed.Check(data); err != nil {
			return fmt.Errorf("it is not well-formed XML: %s", text.Shorten(err.Error(), 200))
		}
	}
	return nil
}

// place judges a file by its name and by the version before it.
func (j *judge) place(f *file, now time.Time) verdict {
	previous := j.line.previousVersion(f.spot)
	sent := previous == "" && j.index.isLatest(f.name, f.id)
	switch {
	case f.in == sending && sent:
		return verdict{to: sendback, reason: "the broker has confirmed it already"}
	case f.in == inbox && sent:
		return verdict{to: duplicates, reason: "it repeats the version that was sent last"}
	case f.in == inbox && previous != "" && f.isAt(j.path(spot{sending, previous})):
		return verdict{to: duplicates, reason: "it repeats the version that is being sent"}
	}
	var err error
	if f.fileName, err = parseName(f.name); err != nil {
		return reject(err.Error())
	}
	for _, t := range j.Types {
		if !t.Pattern.MatchString(f.name) {
			continue
		}
		age := now.Sub(f.time)
		if f.in == inbox && t.MaxAge > 0 && !f.time.IsZero() && age > t.MaxAge {
			reason := fmt.Sprintf("by its name it is %s old, and max_age is %s", text.About(age), text.Duration(t.MaxAge))
			return verdict{to: expired, reason: reason}
		}
		f.code = t.Code
		if j.Role == "backup" {
			f.code = cmp.Or(t.BackupCode, t.Code)
		}
		return verdict{to: sending, reason: "as " + f.code}
	}
	return reject("the name matches no type")
}

// Package station sends the files that land in a folder to a broker, and receives them into
// another. The folder that a file is in says what has become of it, and a file only
// ever moves by a rename, so a crash loses nothing.
package station

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"protect/protect/rules"
	"protect/protect/text"
)

// maxFile is the largest file that is sent.
const maxFile = 128 * text.MiB

// folder is the inbox or a folder of the archive.
type folder string

const (
	inbox      folder = "inbox"
	sending    folder = "sending"
	sendback   folder = "sendback"
	duplicates folder = "duplicate"
	expired    folder = "expired"
	rejected   folder = "error"
	private    folder = ".protect" // the index, the ledger and locks
)

func (f folder) of(s *rules.Sender) string {
	if f == inbox {
		return s.Inbox
	}
	return filepath.Join(s.Archive, string(f))
}

// listed is a file in a folder.
type listed struct {
	name    string
	written int64 // Unix nanoseconds
}

// listByTime returns the files of a folder in the order of their writing. Clocks tick too
// coarsely to tell all files apart, and then an original goes before its corrections.
func listByTime(dir string) (files []listed, err error) {
	err = eachEntry(dir, func(entry fs.DirEntry) {
		if entry.IsDir() {
			return
		}
		f := listed{name: entry.Name()}
		if info, err := entry.Info(); err == nil { // else reading it meets the same fault
			f.written = info.ModTime().UnixNano()
		}
		files = append(files, f)
	})
	slices.SortFunc(files, func(a, b listed) int {
		return cmp.Or(cmp.Compare(a.written, b.written), len(a.name)-len(b.name), strings.Compare(a.name, b.name))
	})
	return files, err
}

// list returns the sorted names of the files in a folder.
func list(dir string) (names []string, err error) {
	err = each(dir, func(name string) { names = append(names, name) })
	slices.Sort(names)
	return names, err
}

// each is list without the order and the memory.
func each(dir string, visit func(name string)) error {
	return eachEntry(dir, func(entry fs.DirEntry) {
		if !entry.IsDir() {
			visit(entry.Name())
		}
	})
}

// eachEntry visits what a folder holds, but for the names that are left alone.
func eachEntry(dir string, visit func(fs.DirEntry)) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer file.Close()
	for {
		entries, err := file.ReadDir(1024)
		for _, entry := range entries {
			if !leftAlone(entry.Name()) {
				visit(entry)
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// errBusy says that a file's writer is still at work.
var errBusy = errors.New("a program has it open for writing")

// read returns the content of the regular file that info describes. If a link or a pipe has
// taken its place, that is neither read nor waited for.
func read(path string, info fs.FileInfo) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if now, err := file.Stat(); err != nil || !now.Mode().IsRegular() || !os.SameFile(info, now) {
		return nil, errBusy
	}
	data := make([]byte, info.Size()+1)
	n, err := io.ReadFull(file, data)
	switch {
	case err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF):
		return nil, err
	case int64(n) != info.Size():
		return nil, errBusy
	}
	return data[:n], nil
}

// Windows' error numbers.
const notSameDevice, sharingViolation, lockViolation syscall.Errno = 17, 32, 33

func isBusy(err error) bool {
	return errors.Is(err, errBusy) || runtime.GOOS == "windows" && (errors.Is(err, sharingViolation) || errors.Is(err, lockViolation))
}

func isCrossDevice(err error) bool {
	return errors.Is(err, syscall.EXDEV) || runtime.GOOS == "windows" && errors.Is(err, notSameDevice)
}

// content identifies a file's bytes.
type content struct {
	size int64
	sum  [sha256.Size]byte
}

func contentOf(data []byte) content { return content{int64(len(data)), sha256.Sum256(data)} }

func contentAt(path string) (content, error) {
	data, err := readFile(path)
	return contentOf(data), err
}

func readFile(path string) ([]byte, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxFile {
		return nil, fs.ErrInvalid
	}
	return read(path, info)
}

func (c content) isAt(path string) bool {
	found, err := contentAt(path)
	return err == nil && found == c
}

// freeName returns name, or a tagged one if it is taken. It asks the file system, which alone
// knows whether letter case counts. The caller holds the folder's lock.
func (c content) freeName(dir, name string) (string, error) {
	tag := c.sum
	for stored := name; ; {
		if _, err := os.Lstat(filepath.Join(dir, stored)); errors.Is(err, fs.ErrNotExist) {
			return stored, nil
		} else if err != nil {
			return "", err
		}
		stored = tagged(name, tag[:])
		_, _ = rand.Read(tag[:])
	}
}

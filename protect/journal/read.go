package journal

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/segmentio/encoding/json" // several times as fast as the standard one
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"protect/protect/text"
)

// maxLine leaves room for a restart that names 15,000 shared queues of the longest name.
const maxLine = 4 * text.MiB

// Read hands visit every event of the log and its rotated siblings, oldest file first.
// What it had to skip comes back as warnings.
func Read(path string, visit func(Event)) (warnings []string, err error) {
	paths, warnings, err := siblings(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the log: %w", err)
	}
	// Names do not give the order: numbers count back, dates forward, and a site may have used both.
	lines, starts := bufio.NewReaderSize(nil, maxLine), map[string]time.Time{}
	for _, path := range paths {
		_, _ = readFile(path, lines, func(e Event) bool { starts[path] = e.Time; return false }) // reported below
	}
	slices.SortStableFunc(paths, func(a, b string) int { return starts[a].Compare(starts[b]) })
	for _, path := range paths {
		skipped, err := readFile(path, lines, func(e Event) bool { visit(withCause(e)); return true })
		if err != nil {
			return nil, fmt.Errorf("cannot read the log: %w", err)
		}
		warnings = append(warnings, skipped...)
	}
	return warnings, nil
}

// siblings finds the log and what logrotate made of it.
func siblings(path string) (paths, warnings []string, err error) {
	dir, base := filepath.Dir(path), filepath.Base(path)
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	rotated := regexp.MustCompile(`^([.-]\d[\d_-]*)?(\.gz|\.xz|\.bz2|\.zst)?$`)
	for _, entry := range entries {
		suffix, ours := strings.CutPrefix(entry.Name(), base)
		parts, name := rotated.FindStringSubmatch(suffix), filepath.Join(dir, entry.Name())
		switch {
		case !ours || parts == nil || entry.IsDir():
		case parts[1] != "" && slices.Contains(paths, strings.TrimSuffix(name, parts[2])): // it is being compressed
		case parts[2] != "" && parts[2] != ".gz":
			warnings = append(warnings, name+": skipped; only plain and gzipped logs are read")
		default:
			paths = append(paths, name)
		}
	}
	if len(paths) == 0 {
		warnings = append(warnings, "there is no log at "+path+" yet")
	}
	return paths, warnings, nil
}

func readFile(path string, lines *bufio.Reader, visit func(Event) bool) (warnings []string, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var text io.Reader = file
	if filepath.Ext(path) == ".gz" {
		if text, err = gzip.NewReader(file); err != nil {
			return []string{fmt.Sprintf("%s: skipped: %v", path, err)}, nil
		}
	}
	lines.Reset(transform.NewReader(text, unicode.BOMOverride(transform.Nop)))
	first, torn, err := scan(lines, visit)
	if torn > 0 {
		warnings = append(warnings, fmt.Sprintf("%s:%d: skipped a torn line (%d in this file)", path, first, torn))
	}
	if err != nil {
		warnings = append(warnings, fmt.Sprintf("%s: skipped the rest: %v", path, err))
	}
	return warnings, nil
}

// scan counts the lines that are not events, and gives the number of the first.
func scan(lines *bufio.Reader, visit func(Event) bool) (first, torn int, err error) {
	for number := 1; err == nil; number++ {
		var line []byte
		line, err = lines.ReadSlice('\n')
		event, whole := parse(line)
		blank := len(bytes.TrimSpace(line)) == 0
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = lines.ReadSlice('\n')
			whole, blank = false, false
		}
		switch {
		case whole && !visit(event):
			return first, torn, nil
		case !whole && !blank:
			if torn++; torn == 1 {
				first = number
			}
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return first, torn, err
}

func parse(line []byte) (e Event, whole bool) {
	err := json.Unmarshal(line, &e)
	return e, err == nil && e.Event != "" && !e.Time.IsZero()
}

package station

import (
	"io/fs"
	"os"
)

// Reading and checking take half of a backlog's time, so another core does them a
// batch ahead. Only small files are read early, which bounds the memory.
const (
	batchAhead   = 64
	maxSizeAhead = 64 << 10
)

// reading is a file's bytes, and what they alone say about it.
type reading struct {
	of   fs.FileInfo
	data []byte
	content
	flaw error
}

func readAndCheck(path, name string, info fs.FileInfo) (reading, error) {
	data, err := read(path, info)
	if err != nil {
		return reading{}, err
	}
	return reading{info, data, contentOf(data), checkContent(data, hasExtension(name, ".xml"))}, nil
}

// readAhead starts on a batch of the inbox's files. The goroutine touches nothing but its channels.
func (j *judge) readAhead(batch []spot) {
	if j.ahead == nil {
		j.ahead = map[spot]chan reading{}
	}
	var work []func()
	for _, at := range batch {
		if at.in != inbox {
			continue
		}
		path, result := j.path(at), make(chan reading, 1)
		j.ahead[at] = result
		work = append(work, func() {
			defer close(result)
			if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() && info.Size() <= maxSizeAhead {
				if r, err := readAndCheck(path, at.stored, info); err == nil {
					result <- r
				}
			}
		})
	}
	go func() {
		for _, do := range work {
			do()
		}
	}()
}

// readNow returns the early reading of a file if the file has not changed since.
func (j *judge) readNow(f *file) (reading, error) {
	if result := j.ahead[f.spot]; result != nil {
		if r, ok := <-result; ok && os.SameFile(r.of, f.info) && r.of.Size() == f.info.Size() && r.of.ModTime().Equal(f.info.ModTime()) {
			return r, nil
		}
	}
	return readAndCheck(j.path(f.spot), f.name, f.info)
}

package station

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"protect/protect/state"
	"protect/protect/text"
)

// table holds records of one size on disk: a header, then hash tables, each four times the size
// of the one before. A record goes into the first bucket for its key that has room, so nothing
// is ever moved or held in memory, and ten million records cost seven small reads.
type table struct {
	file                *os.File // nil for a table that is only read and does not exist
	keySize, recordSize int
}

const (
	bucketSize   = 512
	firstBuckets = 256
)

func (t *table) open(dir, name string, flag int) error {
	path := filepath.Join(dir, name)
	if flag != os.O_RDONLY {
		if created, err := state.OpenAppend(path); err == nil { // for the users of its folder
			_ = created.Close()
		}
	}
	file, err := os.OpenFile(path, flag, 0)
	if flag == os.O_RDONLY && errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	t.file = file
	magic := []byte("protect " + name + " ")
	want := fmt.Appendf(nil, "%s1\n", magic)
	header := make([]byte, len(want))
	_, _ = file.ReadAt(header, 0)
	switch {
	case bytes.Equal(header, want):
	case bytes.HasPrefix(header, magic) && header[len(magic)] != 0:
		return text.Hint(fmt.Errorf("%s has a format that this protect does not know", path),
			"a newer protect wrote it; upgrade this one")
	default:
		_, _ = file.WriteAt(want, 0) // put reports a full disk
	}
	return nil
}

// find returns the record that starts with key, or nil, and the offset where it belongs.
func (t *table) find(key []byte) (record []byte, offset int64, err error) {
	bucket := make([]byte, bucketSize)
	unused := make([]byte, t.keySize)
	start := int64(bucketSize)
	for buckets := uint64(firstBuckets); ; buckets *= 4 {
		offset = start + int64(binary.BigEndian.Uint64(key)%buckets)*bucketSize
		clear(bucket)
		if _, err := t.file.ReadAt(bucket, offset); err != nil && !errors.Is(err, io.EOF) {
			return nil, 0, err
		}
		for at := 0; at < bucketSize; at += t.recordSize {
			switch slot := bucket[at : at+t.keySize]; {
			case bytes.Equal(slot, key):
				return bucket[at : at+t.recordSize], offset + int64(at), nil
			case bytes.Equal(slot, unused):
				return nil, offset + int64(at), nil
			}
		}
		start += int64(buckets) * bucketSize
	}
}

// put adds or replaces a record. A power cut may lose a new one, and then a file goes twice.
// An old one must not come back, since a new version could then pass for a duplicate.
func (t *table) put(record []byte) error {
	old, offset, err := t.find(record[:t.keySize])
	if err != nil || bytes.Equal(old, record) {
		return err
	}
	if _, err := t.file.WriteAt(record, offset); err != nil || old == nil {
		return err
	}
	return t.file.Sync()
}

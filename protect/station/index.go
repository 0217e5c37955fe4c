package station

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"protect/protect/state"
	"protect/protect/text"
)

// id stands for one name with one content. It is the message id.
type id [16]byte

func idOf(name string, sum [sha256.Size]byte) id {
	both := sha256.Sum256(append([]byte(name+"\x00"), sum[:]...))
	return id(both[:len(id{})])
}

func (i id) String() string { return hex.EncodeToString(i[:]) }

// index is a set of ids on disk: a header, then hash tables, each four times the size of
// the one before. An id goes into the first table whose bucket for it has room, so nothing
// is ever moved or held in memory, and ten million ids cost six small reads.
//
// It is never synced. Damage can only make it forget, and then a file goes twice.
type index struct{ file *os.File }

const (
	indexName    = "index"
	indexMagic   = "protect index "
	indexHeader  = indexMagic + "1\n"
	bucketSize   = 512
	firstBuckets = 256
)

// openIndex opens the index in dir. For reading only, a missing one is empty.
func openIndex(dir string, flag int) (index, error) {
	path := filepath.Join(dir, indexName)
	if flag != os.O_RDONLY {
		if created, err := state.OpenAppend(path); err == nil { // for the users of its folder
			_ = created.Close()
		}
	}
	file, err := os.OpenFile(path, flag, 0)
	if flag == os.O_RDONLY && errors.Is(err, fs.ErrNotExist) {
		return index{}, nil
	}
	if err != nil {
		return index{}, err
	}
	header := make([]byte, len(indexHeader))
	if n, _ := file.ReadAt(header, 0); string(header) == indexHeader {
		return index{file}, nil
	} else if n == len(header) && bytes.HasPrefix(header, []byte(indexMagic)) && header[len(indexMagic)] != 0 {
		_ = file.Close()
		return index{}, text.Hint(fmt.Errorf("%s has a format that this protect does not know", path), "a newer protect wrote it; upgrade this one")
	}
	_, _ = file.WriteAt([]byte(indexHeader), 0) // add reports a full disk
	return index{file}, nil
}

// find returns whether the id is there and, if not, the offset where it belongs.
func (x index) find(key id) (found bool, offset int64, err error) {
	var bucket [bucketSize]byte
	for start, buckets := int64(bucketSize), uint64(firstBuckets); ; buckets *= 4 {
		offset = start + int64(binary.BigEndian.Uint64(key[:])%buckets)*bucketSize
		clear(bucket[:])
		if _, err := x.file.ReadAt(bucket[:], offset); err != nil && !errors.Is(err, io.EOF) {
			return false, 0, err
		}
		for at := 0; at < bucketSize; at += len(key) {
			if slot := id(bucket[at:]); slot == key || slot == (id{}) {
				return slot == key, offset + int64(at), nil
			}
		}
		start += int64(buckets) * bucketSize
	}
}

func (x index) has(key id) bool {
	found, _, _ := x.find(key)
	return found
}

func (x index) add(key id) error {
	found, offset, err := x.find(key)
	if err == nil && !found {
		_, err = x.file.WriteAt(key[:], offset)
	}
	return err
}

func (x index) close() { _ = x.file.Close() }

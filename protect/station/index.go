package station

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"time"
)

// id stands for one name with one content. It is the message id.
type id [16]byte

func idOf(name string, sum [sha256.Size]byte) id {
	both := sha256.Sum256(append([]byte(name+"\x00"), sum[:]...))
	return id(both[:len(id{})])
}

func (i id) String() string { return hex.EncodeToString(i[:]) }

// index knows what was sent or received. Damage can only make it forget.
type index struct {
	ids    table // of every version; the first release kept only these
	latest table // for each name: its digest, the start of the latest version's id, and when that landed
}

const digestSize = 12

func openIndex(dir string, flag int) (index, error) {
	x := index{
		ids:    table{keySize: len(id{}), recordSize: len(id{})},
		latest: table{keySize: digestSize, recordSize: 2*digestSize + 8},
	}
	err := x.ids.open(dir, "index", flag)
	if err == nil {
		err = x.latest.open(dir, "latest", flag)
	}
	if err != nil {
		x.close()
	}
	return x, err
}

func digestOf(name string) []byte {
	sum := sha256.Sum256([]byte(name))
	return sum[:digestSize]
}

func (x index) has(version id) bool {
	record, _, _ := x.ids.find(version[:])
	return record != nil
}

// isLatest reports whether a version is the last one of its name. Of the versions that the
// first release knew, any may be.
func (x index) isLatest(name string, version id) bool {
	record, _, _ := x.latest.find(digestOf(name))
	if record == nil {
		return x.has(version)
	}
	return slices.Equal(record[digestSize:2*digestSize], version[:digestSize])
}

// landed is when the latest version of a name landed at its station; long ago if that is not known.
func (x index) landed(name string) time.Time {
	record, _, _ := x.latest.find(digestOf(name))
	if record == nil {
		return time.UnixMilli(0)
	}
	return time.UnixMilli(int64(binary.BigEndian.Uint64(record[2*digestSize:])))
}

func (x index) setLatest(name string, version id, landed time.Time) error {
	record := slices.Concat(digestOf(name), version[:digestSize])
	if err := x.latest.put(binary.BigEndian.AppendUint64(record, uint64(landed.UnixMilli()))); err != nil {
		return err
	}
	return x.ids.put(version[:])
}

func (x index) close() {
	_ = x.ids.file.Close()
	_ = x.latest.file.Close()
}

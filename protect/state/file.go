package state

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/moby/sys/atomicwriter"
	fastjson "github.com/segmentio/encoding/json"

	"protect/protect/text"
)

// ErrDamaged says that a state file does not parse.
var ErrDamaged = errors.New("damaged")

// Header is embedded in what a state file holds.
type Header struct {
	Version int `json:"version"`
}

func (h *Header) header() *Header { return h }

// Stored is a pointer to a struct that embeds Header.
type Stored interface{ header() *Header }

// Load reads the JSON file at path. No file leaves the value as it is. A file whose version is
// above version is refused.
func Load(path string, version int, into Stored) error {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("cannot read the state: %w", err)
	}
	err = fastjson.Unmarshal(data, into)
	if err != nil { // a newer format need not fit the value, and must not be taken for damage
		err = cmp.Or(json.Unmarshal(data, into.header()), err)
	}
	switch found := into.header().Version; {
	case found > version:
		return text.Hint(fmt.Errorf("%s has format version %d and this protect knows only up to %d", path, found, version),
			"a newer protect wrote it; upgrade this one")
	case err != nil:
		return fmt.Errorf("%s is %w: %w", path, ErrDamaged, err)
	case found < 1:
		return fmt.Errorf("%s is %w: it has no version", path, ErrDamaged)
	}
	return nil
}

// Save writes value as JSON. The caller holds the lock.
func Save(path string, version int, value Stored) error {
	value.header().Version = version
	data, err := json.Marshal(value) // the faster library ignores omitzero
	if err == nil {
		removeLeftovers(path)
		err = WriteFile(path, append(data, '\n'))
	}
	if err != nil {
		return fmt.Errorf("cannot save the state: %w", err)
	}
	return nil
}

// WriteFile replaces the file whole or not at all, durably, and keeps its owner and mode.
func WriteFile(path string, data []byte) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	access := accessFor(path)
	if err := atomicwriter.WriteFile(path, data, access.mode); err != nil {
		return err
	}
	access.giveAway(path)
	return SyncDir(filepath.Dir(path))
}

// removeLeftovers deletes the temporary files of saves that were killed half way.
func removeLeftovers(path string) {
	entries, _ := os.ReadDir(filepath.Dir(path))
	for _, entry := range entries {
		random, ok := strings.CutPrefix(entry.Name(), ".tmp-"+filepath.Base(path))
		if ok && strings.Trim(random, "0123456789") == "" {
			_ = os.Remove(filepath.Join(filepath.Dir(path), entry.Name()))
		}
	}
}

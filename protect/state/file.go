package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/moby/sys/atomicwriter"

	"protect/protect/text"
)

// ErrDamaged says that a state file does not parse.
var ErrDamaged = errors.New("damaged")

// Load reads the JSON file at path into the value that into points to. No file leaves
// the value as it is. A file whose "version" is above version is refused.
func Load[T any](path string, version int, into *T) error {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("cannot read the state: %w", err)
	}
	var head struct{ Version int }
	err = json.Unmarshal(data, &head)
	switch {
	case head.Version > version:
		return text.Hint(fmt.Errorf("%s has format version %d and this protect knows only up to %d", path, head.Version, version),
			"a newer protect wrote it; upgrade this one")
	case err == nil && head.Version < 1:
		err = errors.New("it has no version")
	case err == nil:
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		return fmt.Errorf("%s is %w: %w", path, ErrDamaged, err)
	}
	return nil
}

// Save writes value as JSON. The caller holds the lock.
func Save[T any](path string, value *T) error {
	data, err := json.Marshal(value)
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

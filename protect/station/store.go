package station

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"protect/protect/journal"
	"protect/protect/state"
)

// store is the folder that files are received into. Its callers hold its lock.
type store struct {
	dir   string
	index index
}

const (
	leastRoom = 16 << 10
	// An empty file whose name is this and a size says that so many bytes could not be written.
	// It outlasts the process, and needs no room on a full disk.
	needsPrefix = "needs-"
)

func (s *store) path(f folder) string { return filepath.Join(s.dir, string(f)) }

func (s *store) privateFile(name string) string { return filepath.Join(s.path(private), name) }

// keep stores a version: the newest under its name, and earlier ones beside it.
func (s *store) keep(v version) (kind journal.Kind, reason string, err error) {
	c := contentOf(v.data)
	key := idOf(v.name, c.sum)
	latest := s.index.landed(v.name)
	overtaken := !v.landed.IsZero() && v.landed.Before(latest)
	if !v.asked && (s.index.isLatest(v.name, key) || overtaken && s.index.has(key)) {
		return Duplicate, "the same name and content were received before", nil
	}
	// The index learns of a file only when that cannot vanish any more.
	if overtaken {
		stored := tagged(v.name, c.sum[:])
		if err := s.write(filepath.Join(s.dir, stored), v.data, nil); err != nil {
			return "", "", err
		}
		return Received, "a newer version came first, so it is stored as " + stored, s.index.ids.put(key[:])
	}
	if v.asked && c.isAt(filepath.Join(s.dir, v.name)) {
		return Duplicate, "the file is still there", nil
	}
	if reason, err = s.replace(v, c); err != nil {
		return "", "", err
	}
	// A station whose clock is ahead must not outrank the versions that follow.
	landed := max(latest.UnixMilli(), min(v.landed.UnixMilli(), time.Now().UnixMilli()))
	return Received, reason, s.index.setLatest(v.name, key, time.UnixMilli(landed))
}

// replace gives a name to a version, and moves the one that had it aside.
func (s *store) replace(v version, c content) (reason string, err error) {
	path := filepath.Join(s.dir, v.name)
	earlier, err := contentAt(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", s.write(path, v.data, nil)
	case err != nil: // a folder, a link or some other thing that was not received
		stored := tagged(v.name, c.sum[:])
		return "the name is taken, so it is stored as " + stored, s.write(filepath.Join(s.dir, stored), v.data, nil)
	case earlier == c:
		return "", state.SyncDir(s.dir)
	}
	aside := tagged(v.name, earlier.sum[:])
	return "the version before it is kept as " + aside, s.write(path, v.data, func() error {
		err := os.Rename(path, filepath.Join(s.dir, aside))
		if errors.Is(err, fs.ErrNotExist) { // a decoder has just taken it
			return nil
		}
		return err
	})
}

// setAside keeps a message that is no valid file, so that it is not lost and blocks no other.
func (s *store) setAside(d *amqp.Delivery, why error) (stored string, err error) {
	headers := map[string]string{}
	for key := range d.Headers {
		headers[key], _ = header(d, key)
	}
	data, err := json.Marshal(struct {
		Version         int               `json:"version"`
		Reason          string            `json:"reason"`
		Exchange        string            `json:"exchange"`
		RoutingKey      string            `json:"routing_key"`
		ContentType     string            `json:"content_type,omitempty"`
		ContentEncoding string            `json:"content_encoding,omitempty"`
		Headers         map[string]string `json:"headers"`
		Body            []byte            `json:"body"`
	}{1, why.Error(), d.Exchange, d.RoutingKey, d.ContentType, d.ContentEncoding, headers, d.Body})
	if err = cmp.Or(err, state.MkdirAll(s.path(rejected)), state.SyncDir(s.dir)); err != nil {
		return "", err
	}
	stored = idOf("", contentOf(data).sum).String() + ".json"
	return stored, s.write(filepath.Join(s.path(rejected), stored), data, nil)
}

// write puts a file at path durably. makeWay, if given, runs when the data is safe. The one
// temporary file lies out of sight of whatever reads the folder, and a crash leaves no more.
func (s *store) write(path string, data []byte, makeWay func() error) error {
	incoming := s.privateFile("incoming")
	defer os.Remove(incoming)
	if err := writeSynced(incoming, data); err != nil {
		_ = os.WriteFile(s.privateFile(needsPrefix+strconv.Itoa(len(data))), nil, 0o666)
		return err
	}
	if makeWay != nil {
		if err := makeWay(); err != nil {
			return err
		}
	}
	if err := os.Rename(incoming, path); err != nil {
		return err
	}
	return state.SyncDir(filepath.Dir(path))
}

func writeSynced(path string, data []byte) error {
	_ = os.Remove(path)
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return cmp.Or(err, file.Sync(), file.Close())
}

// probe shows that the disk takes a file as large as the last that failed, with room to spare
// for the index.
func (s *store) probe() error {
	names, err := list(s.path(private))
	if err != nil {
		return err
	}
	var marks []string
	needed := 0
	for _, name := range names {
		if number, isMark := strings.CutPrefix(name, needsPrefix); isMark {
			size, _ := strconv.Atoi(number)
			needed = max(needed, min(size, 4*maxFile))
			marks = append(marks, name)
		}
	}
	filler := make([]byte, needed+leastRoom)
	_, _ = rand.Read(filler) // a disk that compresses needs no room for zeros
	at := s.privateFile("incoming")
	defer func() { _ = os.Remove(at) }()
	if err := writeSynced(at, filler); err != nil {
		return err
	}
	for _, dir := range []string{s.dir, s.path(rejected)} {
		next := filepath.Join(dir, ".protect.probe")
		if !exists(dir) {
			continue
		}
		if err := cmp.Or(os.Rename(at, next), state.SyncDir(dir)); err != nil {
			return err
		}
		at = next
	}
	for _, name := range marks {
		_ = os.Remove(s.privateFile(name))
	}
	return nil
}

package state

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Note is a small file of this user's that does not depend on the state's folder. It is for what
// must be known when that folder cannot be found or written. It may be lost at any time.
type Note string

// NoteOn names the note that holds one topic about a file.
func NoteOn(path, topic string) Note {
	hash := sha256.Sum256([]byte(path))
	return Note(fmt.Sprintf("%x.%s", hash[:12], topic))
}

// noteFolders has several, since a full or read-only disk is one of the things that are noted.
func noteFolders() (folders []string) {
	home, _ := os.UserHomeDir()
	if info, err := os.Stat(home); err == nil && isOurs(info) {
		folders = append(folders, filepath.Join(home, ".cache", "protect"))
	}
	for _, shared := range []string{"/var/tmp", os.TempDir()} {
		if _, err := os.Stat(shared); err == nil {
			folders = append(folders, filepath.Join(shared, fmt.Sprint("protect-", os.Geteuid())))
		}
	}
	return folders
}

// isOurFolder is false for one that a stranger made under our name.
func isOurFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir() && isOurs(info)
}

// Read returns nil if there is no such note.
func (n Note) Read() []byte {
	for _, folder := range noteFolders() {
		if !isOurFolder(folder) {
			continue
		}
		if note, err := ReadPrivate(filepath.Join(folder, string(n))); err == nil {
			return note.Data
		}
	}
	return nil
}

// Write uses the first folder that takes the note.
func (n Note) Write(data []byte) error {
	for _, folder := range noteFolders() {
		if os.MkdirAll(folder, 0o700) != nil || !isOurFolder(folder) {
			continue
		}
		path := filepath.Join(folder, string(n))
		if WritePrivate(path, data) == nil {
			return nil
		}
		_ = os.Remove(path) // or it would hide the newer one in the next folder
	}
	return errors.New("no folder takes a note")
}

// Remove deletes the note wherever it is.
func (n Note) Remove() {
	for _, folder := range noteFolders() {
		if isOurFolder(folder) {
			_ = os.Remove(filepath.Join(folder, string(n)))
		}
	}
}

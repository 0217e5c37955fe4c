package state

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/moby/sys/atomicwriter"
)

// Private is the content of a file that only its owner may read.
type Private struct {
	Path string
	Data []byte
	Info fs.FileInfo
}

// ReadPrivate reads a file that this user owns. Root reads anybody's: see BecomeOwner.
func ReadPrivate(path string) (*Private, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return nil, err
	}
	refused := &fs.PathError{Op: "open", Path: path, Err: fs.ErrPermission}
	if !info.Mode().IsRegular() || !isOurs(info) && os.Geteuid() != 0 {
		return nil, refused
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if opened, err := file.Stat(); err != nil || !os.SameFile(info, opened) {
		return nil, refused
	}
	data, err := io.ReadAll(file)
	return &Private{path, data, info}, err
}

// BecomeOwner makes root run as the file's owner from here on. Whoever can write a file must not
// gain root's rights by what it says.
func (p *Private) BecomeOwner() error {
	if isOurs(p.Info) {
		return nil
	}
	if err := become(owner(p.Info)); err != nil {
		return fmt.Errorf("cannot become the owner of %s: %w", p.Path, err)
	}
	return nil
}

// WritePrivate gives the file this content and the mode 0600, if it has not both already.
func WritePrivate(path string, data []byte) error {
	old, err := ReadPrivate(path)
	if err == nil && bytes.Equal(old.Data, data) && isPrivate(old.Info) {
		return nil
	}
	removeLeftovers(path)
	if err := atomicwriter.WriteFile(path, data, 0o600); err != nil {
		return err
	}
	// What root replaces stays the cron user's, but not where any stranger could have left a file.
	folder, err := os.Stat(filepath.Dir(path))
	if err == nil && old != nil && folder.Mode()&fs.ModeSticky == 0 {
		uid, gid := owner(old.Info)
		access{uid: uid, gid: gid}.giveAway(path)
	}
	return SyncDir(filepath.Dir(path))
}

func isOurs(info fs.FileInfo) bool {
	uid, _ := owner(info)
	return uid == os.Geteuid()
}

package state

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// access says who may use a file. It keeps what root writes usable by the cron user.
type access struct {
	mode     fs.FileMode
	uid, gid int
}

// accessFor copies the access of the file at path or, when there is none, of its folder.
func accessFor(path string) access {
	info, err := os.Stat(path)
	if err != nil {
		info, err = os.Stat(filepath.Dir(path))
	}
	if err != nil {
		return access{0o644, -1, -1}
	}
	uid, gid := owner(info)
	mode := info.Mode().Perm()
	if info.IsDir() {
		mode &= 0o666
		if info.Mode()&fs.ModeSticky != 0 {
			mode &= 0o644 // as in /tmp: strangers share the folder, not the files
		}
	}
	return access{mode, uid, gid}
}

// giveAway does as much as this user may: root sets both owners, others only the group.
func (a access) giveAway(path string) {
	if os.Lchown(path, a.uid, a.gid) != nil {
		_ = os.Lchown(path, -1, a.gid)
	}
}

// MkdirAll makes folders for the owner and group of the one above them.
func MkdirAll(path string) error {
	parent := filepath.Dir(path)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || parent == path {
		return os.MkdirAll(path, 0o777) // it says what is in the way, if anything is
	}
	if err := cmp.Or(MkdirAll(parent), os.MkdirAll(path, 0o777)); err != nil {
		return err
	}
	if info, err := os.Stat(parent); err == nil && info.Mode()&fs.ModeSticky == 0 {
		uid, gid := owner(info)
		access{uid: uid, gid: gid}.giveAway(path)
		_ = os.Chmod(path, info.Mode()|0o700) // some file systems have no modes
	}
	return nil
}

package state

import (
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

//go:build unix

package state

import (
	"errors"
	"io/fs"
	"os"
	"os/user"
	"strconv"
	"syscall"
)

func owner(info fs.FileInfo) (uid, gid int) {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return int(stat.Uid), int(stat.Gid)
	}
	return -1, -1
}

func isPrivate(info fs.FileInfo) bool { return info.Mode().Perm() == 0o600 }

// become gives up root for a user, with that user's groups and home as cron would set them.
func become(uid, gid int) error {
	var groups []int
	if account, err := user.LookupId(strconv.Itoa(uid)); err == nil {
		gid, _ = strconv.Atoi(account.Gid)
		ids, _ := account.GroupIds()
		for _, id := range ids {
			if group, err := strconv.Atoi(id); err == nil {
				groups = append(groups, group)
			}
		}
		_ = os.Setenv("HOME", account.HomeDir)
		_ = os.Setenv("USER", account.Username)
	}
	return errors.Join(syscall.Setgroups(groups), syscall.Setgid(gid), syscall.Setuid(uid))
}

// SyncDir makes the renames in a folder survive a power cut.
func SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

package station

import (
	"errors"
	"io/fs"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const zfsMagic = 0x2FC12FC1

// localSystems see every writer. On a network folder a lease says nothing of other machines,
// or fails for reasons of its own.
var localSystems = []uint32{
	unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, zfsMagic,
	unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, unix.MSDOS_SUPER_MAGIC, unix.EXFAT_SUPER_MAGIC,
}

// writerOf asks for a read lease, which Linux refuses while a file is open for writing. Only
// the file's owner may ask, or a process with CAP_LEASE.
func writerOf(path string) writer {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return writerUnknown
	}
	defer unix.Close(fd)
	var system unix.Statfs_t
	if unix.Fstatfs(fd, &system) != nil || !slices.Contains(localSystems, uint32(system.Type)) {
		return writerUnknown
	}
	_, err = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK)
	switch {
	case errors.Is(err, unix.EAGAIN):
		return writerAtWork
	case err != nil:
		return writerUnknown
	}
	return writerGone // closing ends the lease, which would hold up the next writer
}

// arrival is when a file was last written or renamed.
func arrival(info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix())
}

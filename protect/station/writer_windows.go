package station

import (
	"io/fs"
	"syscall"
	"time"
)

// writerOf opens a file without sharing it with writers, which Windows refuses while there is one.
func writerOf(path string) writer {
	name, err := syscall.UTF16PtrFromString(path)
	if err != nil {
		return writerUnknown
	}
	const share = syscall.FILE_SHARE_READ | syscall.FILE_SHARE_DELETE
	handle, err := syscall.CreateFile(name, syscall.GENERIC_READ, share, nil, syscall.OPEN_EXISTING, 0, 0)
	switch {
	case isBusy(err):
		return writerAtWork
	case err != nil:
		return writerUnknown
	}
	_ = syscall.CloseHandle(handle)
	return writerGone
}

// arrival is when a file was last written or, as a copy keeps that time, created.
func arrival(info fs.FileInfo) time.Time {
	created := info.Sys().(*syscall.Win32FileAttributeData).CreationTime
	return time.Unix(0, max(created.Nanoseconds(), info.ModTime().UnixNano()))
}

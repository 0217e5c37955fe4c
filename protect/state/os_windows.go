package state

import "io/fs"

func owner(fs.FileInfo) (uid, gid int) { return -1, -1 }

// isPrivate is true of any file: on Windows the folder decides who may read it.
func isPrivate(fs.FileInfo) bool { return true }

func become(int, int) error { return nil }

// SyncDir does nothing: Windows cannot sync a folder, and NTFS journals renames.
func SyncDir(string) error { return nil }

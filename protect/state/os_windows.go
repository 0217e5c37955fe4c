package state

import "io/fs"

func owner(fs.FileInfo) (uid, gid int) { return -1, -1 }

// SyncDir does nothing: Windows cannot sync a folder, and NTFS journals renames.
func SyncDir(string) error { return nil }

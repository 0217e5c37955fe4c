package station

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"protect/protect/rules"
)

const inSubfolder = "files in a subfolder of the inbox are not sent; move them up into the inbox"

// subfolders lists the folders in the inbox that hold files, but for the archive's own.
func subfolders(s *rules.Sender) (names []string) {
	_ = eachEntry(s.Inbox, func(entry fs.DirEntry) { // whoever lists the inbox's files reports the error
		if entry.IsDir() && holdsFile(s, filepath.Join(s.Inbox, entry.Name())) {
			names = append(names, entry.Name()+"/")
		}
	})
	slices.Sort(names)
	return names
}

func holdsFile(s *rules.Sender, dir string) bool {
	isOwn := func(name string) bool { return strings.EqualFold(dir, folder(name).of(s)) }
	if slices.ContainsFunc(rules.ArchiveFolders, isOwn) {
		return false
	}
	entries, _ := os.ReadDir(dir)
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		if entry.IsDir() {
			return !leftAlone(entry.Name()) && holdsFile(s, filepath.Join(dir, entry.Name()))
		}
		return !leftAlone(entry.Name()) && dir != s.Archive // the log is often kept there
	})
}

// pointOutSubfolders tells of each subfolder once, so that cron does not mail it every minute.
func (s *sender) pointOutSubfolders() {
	found := subfolders(s.Sender)
	for _, name := range found {
		if _, told := slices.BinarySearch(s.line.Subfolders, name); !told {
			s.note(Skipped, name, inSubfolder)
		}
	}
	if !slices.Equal(found, s.line.Subfolders) {
		s.line.Subfolders = found
		s.line.unsaved = true
	}
}

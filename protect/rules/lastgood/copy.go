package lastgood

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"protect/protect/rules"
	"protect/protect/state"
)

// The copies lie beside the state, the one folder that is sure to be writable and to last.
const (
	copySuffix    = ".rules"
	emptiedSuffix = ".emptied" // the file as it last loaded, if it has no rule and the copy has

	heading = "# protect's copy of "

	// packagedState is where the package and the Kubernetes example keep the state.
	packagedState = "/var/lib/protect/state.json"
)

type copied struct {
	*state.Private
	text string
}

func writeCopy(path string, file *rules.File) error {
	return state.WritePrivate(path, []byte(heading+strconv.Quote(Path(file.Name))+"\n"+file.Text))
}

// readCopy takes the copy of another rules file for no copy.
func readCopy(path, rulesPath string) (*copied, error) {
	private, err := state.ReadPrivate(path)
	if err != nil {
		return nil, err
	}
	first, rest, _ := strings.Cut(string(private.Data), "\n")
	original, err := strconv.Unquote(strings.TrimPrefix(first, heading))
	if err != nil || !SameFile(original, Path(rulesPath)) {
		return nil, fs.ErrNotExist
	}
	return &copied{private, rest}, nil
}

// parse reads the copy as if it lay at rulesPath.
func (c *copied) parse(rulesPath string) (*rules.File, error) {
	if err := c.BecomeOwner(); err != nil {
		return nil, err
	}
	return rules.Parse(rulesPath, filepath.Dir(rulesPath), c.text)
}

// findCopy looks beside every state that the file may have had. If the state has moved there are
// several copies, and the right one is beside the state that was saved last.
func findCopy(rulesPath string) (statePath string, found *copied, refusal error) {
	var latest time.Time
	for _, candidate := range likelyStates(rulesPath) {
		c, err := readCopy(candidate+copySuffix, rulesPath)
		if errors.Is(err, fs.ErrPermission) && exists(candidate+copySuffix) {
			refusal = err
		}
		if err != nil {
			continue
		}
		saved := c.Info.ModTime()
		if info, err := os.Stat(candidate); err == nil {
			saved = info.ModTime()
		}
		if found == nil || saved.After(latest) {
			statePath = candidate
			found = c
			latest = saved
		}
	}
	if found != nil {
		return statePath, found, nil
	}
	return "", nil, refusal
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

var stateLine = regexp.MustCompile(`(?im)^[ \t]*state[ \t]*=[^\r\n]*`)

// likelyStates asks the note, and the one line of a broken file that matters. Each alone could
// fail: a note is for one user and does not outlive a container, and the line may be gone.
func likelyStates(rulesPath string) (paths []string) {
	written, _ := rules.ReadText(rulesPath)
	for _, path := range []string{
		string(stateNote(rulesPath).Read()),
		withText(rulesPath, stateLine.FindString(written)).State,
		withText(rulesPath, "").State,
		packagedState,
	} {
		if path != "" {
			paths = append(paths, path)
		}
	}
	return paths
}

// noteState records where the state is, unless findCopy would look there in any case.
func noteState(file *rules.File) {
	if file.State != packagedState && file.State != withText(file.Name, "").State {
		_ = stateNote(file.Name).Write([]byte(file.State)) // where none can be written, the line must do
	}
}

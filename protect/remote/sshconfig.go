package remote

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"protect/protect/text"
)

// directive is one line of an ssh config file. The file is read here because the Go
// libraries for it refuse a whole file for one Match line that they do not know.
type directive struct {
	key      string // in lower case
	args     []string
	included []directive
}

var argument = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:"[^"]*"|'[^']*'|[^\s"])+`) })
var quoted = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"([^"]*)"|'([^']*)'`) })

// readSSHConfig reads the named file, or else the user's and the system's.
func readSSHConfig(file string) ([]directive, error) {
	own := filepath.Join(homeDir(), ".ssh")
	if file != "" {
		return readDirectives(file, own, 0)
	}
	mine, myErr := include([]string{"config"}, own, 0)
	system, systemErr := include([]string{"ssh_config"}, "/etc/ssh", 0)
	return append(mine, system...), errors.Join(myErr, systemErr)
}

func readDirectives(file, base string, depth int) ([]directive, error) {
	if depth > 16 {
		return nil, fmt.Errorf("the ssh config %s includes itself", file)
	}
	text, err := readText(file)
	if err != nil {
		return nil, fmt.Errorf("cannot read the ssh config: %w", err)
	}
	directives := parseDirectives(text)
	for i, d := range directives {
		if d.key == "include" {
			if directives[i].included, err = include(d.args, base, depth+1); err != nil {
				return nil, err
			}
		}
	}
	return directives, nil
}

// include returns one directive for each file, so that a Host block ends with its file.
func include(globs []string, base string, depth int) (files []directive, err error) {
	for _, glob := range globs {
		if glob = expandHome(glob); !filepath.IsAbs(glob) {
			glob = filepath.Join(base, glob)
		}
		names, _ := filepath.Glob(glob) // a bad pattern matches nothing
		for _, name := range names {
			if info, err := os.Stat(name); errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir() {
				continue
			}
			directives, err := readDirectives(name, base, depth)
			if err != nil {
				return nil, err
			}
			files = append(files, directive{key: "include", included: directives})
		}
	}
	return files, nil
}

func parseDirectives(text string) (directives []directive) {
	for line := range strings.Lines(strings.ReplaceAll(text, "\r", "\n")) {
		line = strings.TrimSpace(line)
		end := strings.IndexAny(line, " \t=")
		if end < 0 || line[0] == '#' {
			continue
		}
		d := directive{key: strings.ToLower(line[:end])}
		for _, arg := range argument().FindAllString(strings.TrimLeft(line[end:], " \t="), -1) {
			if arg[0] == '#' {
				break
			}
			d.args = append(d.args, quoted().ReplaceAllString(arg, "$1$2"))
		}
		if len(d.args) > 0 {
			directives = append(directives, d)
		}
	}
	return directives
}

func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	written, err := text.Read(file, 16*text.MiB)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return written, nil
}

func homeDir() string {
	home, _ := os.UserHomeDir()
	if home == "" {
		if me, err := user.Current(); err == nil {
			return me.HomeDir
		}
	}
	return home
}

func localUser() string {
	if me, err := user.Current(); err == nil {
		return me.Username
	}
	return os.Getenv("LOGNAME") // cron sets it, also for users who are not in /etc/passwd
}

// expandHome replaces a leading ~/ or ~name/.
func expandHome(path string) string {
	first, rest, _ := strings.Cut(path, "/")
	name, isHome := strings.CutPrefix(first, "~")
	if !isHome {
		return path
	}
	if name == "" {
		return filepath.Join(homeDir(), rest)
	}
	owner, err := user.Lookup(name)
	if err != nil {
		return path
	}
	return filepath.Join(owner.HomeDir, rest)
}

package remote

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path"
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

var argument = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:"[^"]*"|[^\s"])+`) })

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
			d.args = append(d.args, strings.ReplaceAll(arg, `"`, ""))
		}
		if len(d.args) > 0 {
			directives = append(directives, d)
		}
	}
	return directives
}

// settings are the directives that apply to one host, by key.
type settings map[string][]string

func (s settings) get(key string) string {
	if len(s[key]) == 0 {
		return ""
	}
	return s[key][0]
}

func (s settings) hostName(alias string) string {
	return strings.ToLower(strings.ReplaceAll(cmp.Or(s.get("hostname"), alias), "%h", alias))
}

// apply adds the directives for alias. As in ssh, the first value of a key wins.
func (s settings) apply(directives []directive, alias string) {
	active := true
	for _, d := range directives {
		switch {
		case d.key == "host":
			active = matchAny(d.args, alias)
		case d.key == "match":
			active = s.match(d.args, alias)
		case !active:
		case d.key == "include":
			s.apply(d.included, alias)
		case d.key == "identityfile":
			s[d.key] = append(s[d.key], d.args[0])
		case strings.HasPrefix(d.key, "proxy") && (s["proxyjump"] != nil || s["proxycommand"] != nil):
		case s[d.key] == nil:
			s[d.key] = d.args
		}
	}
}

// match judges a Match line. One with a test that is not known here, such as exec, is false.
func (s settings) match(args []string, alias string) bool {
	subjects := map[string]string{
		"host": s.hostName(alias), "originalhost": strings.ToLower(alias),
		"user": cmp.Or(s.get("user"), localUser()), "localuser": localUser(),
	}
	for ; len(args) > 0; args = args[1:] {
		test, negated := strings.CutPrefix(strings.ToLower(args[0]), "!")
		holds := test == "all" || test == "final"
		if !holds {
			subject, known := subjects[test]
			if !known || len(args) < 2 {
				return false
			}
			args = args[1:]
			patterns := args[0]
			if strings.HasSuffix(test, "host") {
				patterns = strings.ToLower(patterns)
			}
			holds = matchAny(strings.Split(patterns, ","), subject)
		}
		if holds == negated {
			return false
		}
	}
	return true
}

func matchAny(patterns []string, name string) (found bool) {
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if matches, _ := path.Match(strings.ReplaceAll(pattern, "[", `\[`), name); matches && negated {
			return false
		} else if matches {
			found = true
		}
	}
	return found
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

func expandHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(homeDir(), rest)
	}
	return path
}

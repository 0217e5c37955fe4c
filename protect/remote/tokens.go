package remote

import (
	"cmp"
	"crypto/sha1"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"protect/protect/text"
)

var token = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`%.|\$\{[^}]*\}`) })

// expand replaces ~, the % tokens and ${VARIABLES} in a value of the ssh config.
func (t target) expand(written string) (expanded string, err error) {
	expanded = token().ReplaceAllStringFunc(expandHome(written), func(name string) string {
		value, known := t.tokenValue(name)
		if !known {
			err = fmt.Errorf("%s in the ssh config's %s has no value", text.Printable(name), text.Printable(written))
		}
		return value
	})
	return expanded, err
}

func (t target) tokenValue(name string) (value string, known bool) {
	if variable, isVariable := strings.CutPrefix(name, "${"); isVariable {
		return os.LookupEnv(strings.TrimSuffix(variable, "}"))
	}
	machine, _ := os.Hostname()
	shortMachine, _, _ := strings.Cut(machine, ".")
	jump := ""
	if t.isSet("proxyjump") {
		jump = t.get("proxyjump")
	}
	value, known = map[string]string{
		"%%": "%", "%d": homeDir(), "%h": t.host, "%i": strconv.Itoa(os.Getuid()), "%j": jump,
		"%k": cmp.Or(strings.ToLower(t.get("hostkeyalias")), t.alias), "%L": shortMachine, "%l": machine,
		"%n": t.alias, "%p": t.port, "%r": t.user, "%u": localUser(),
		"%C": fmt.Sprintf("%x", sha1.Sum([]byte(machine+t.host+t.port+t.user+jump))),
	}[name]
	return value, known
}

// files returns the paths under a key, or else the defaults. A path that cannot be expanded
// is left out and named in the error.
func (t target) files(key string, defaults ...string) (paths []string, err error) {
	written := t.settings[key]
	if written == nil {
		written = defaults
	}
	for _, name := range written {
		path, fault := t.expand(name)
		if fault != nil {
			err = fault
		} else if !strings.EqualFold(path, "none") && path != os.DevNull {
			paths = append(paths, path)
		}
	}
	return paths, err
}

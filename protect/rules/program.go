package rules

import (
	"cmp"
	"path/filepath"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
)

// RestartsUntil is how far into a pass restarts are waited for, whatever restart_timeout says.
const RestartsUntil = 42 * time.Second

// Program is a server plus what is run there to restart a consumer.
type Program struct {
	Server  string
	Path    string
	Script  string
	Args    []string
	Command string
	Timeout time.Duration
}

// Programs lists what a restart of the queue runs, once for each server.
func (f *File) Programs(w Watch) (programs []Program) {
	if w.Unsafe != nil {
		return nil
	}
	seen := map[string]bool{}
	for _, server := range w.Servers {
		p := Program{Server: server, Path: w.Path, Script: w.Script, Command: w.Command, Timeout: w.RestartTimeout}
		if p.Script != "" {
			p.Args = w.Args
		}
		if server == Local && !filepath.IsAbs(p.Path) && !strings.HasPrefix(p.Path+"/", "~/") {
			p.Path = filepath.Join(f.Dir, p.Path)
		}
		if identity := f.Identity(p); !seen[identity] {
			programs, seen[identity] = append(programs, p), true
		}
	}
	return programs
}

// Host returns the machine that a server entry names, without the user and the usual port.
func Host(server string) string {
	return strings.ToLower(strings.TrimSuffix(server[strings.LastIndex(server, "@")+1:], ":22"))
}

// IsServer reports whether the name that a person gave means this server entry.
func IsServer(name, server string) bool {
	return Host(name) == Host(server) || strings.HasPrefix(Host(server), Host(name)+":")
}

// Identity is the same for two spellings of one program.
func (f *File) Identity(p Program) string {
	user := cmp.Or(p.Server[:strings.LastIndex(p.Server, "@")+1], f.SSH.User+"@")
	return strings.Join(append([]string{user + Host(p.Server), p.Path, p.Script, p.Command}, p.Args...), "\x00")
}

// String writes what is run, as one would type it after logging in.
func (p Program) String() string {
	run := p.Command
	if run == "" {
		script := p.Script
		if !strings.HasPrefix(script, "/") {
			script = "./" + script
		}
		run = shellescape.QuoteCommand(append([]string{script}, p.Args...))
	}
	if p.Path == "~" {
		return "cd ~ && " + run
	}
	if rest, ok := strings.CutPrefix(p.Path, "~/"); ok {
		return "cd ~/" + shellescape.Quote(rest) + " && " + run
	}
	if p.Path != "" {
		return "cd " + shellescape.Quote(p.Path) + " && " + run
	}
	return run
}

// Package rules turns a rules file into validated rules that know their lines.
package rules

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // Windows and small containers have no zone files

	"protect/protect/expr"
	"protect/protect/table"
	"protect/protect/words"
)

// MaxSize is the limit on a rules file: about 200,000 rules.
const MaxSize = 32 * words.MiB

// File is a loaded rules file. Its local paths are absolute.
type File struct {
	Name        string // as the user gave it
	Dir         string
	Text        string
	State, Log  string
	MaxRestarts int
	Timezone    *time.Location
	Brokers     map[string]*Broker
	SSH         SSH
	Notifiers   []*Notifier
	Senders     []*Sender
	Defaults    *Rule // the built-in values and [defaults]
	Groups      map[string]*Layer
	Rules       []*Rule // in file order

	secretEnv []string
	exact     map[ID]*Rule
	patterns  map[Place][]*Rule
}

// Load reads the file at path. If it is refused for its content, the error is table.Problems.
func Load(path string) (*File, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, filepath.Dir(path), text)
}

// ReadText returns the text of a file that people edit.
func ReadText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return ReadFrom(path, file)
}

// ReadFrom is ReadText for a stream.
func ReadFrom(name string, r io.Reader) (string, error) {
	text, err := words.Read(r, MaxSize)
	if err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	return text, nil
}

// loader holds what is needed only while a file is read.
type loader struct {
	*File
	doc         *table.Document
	exprs       map[string]*expr.Expr
	brokerNames []string
	groupNames  []string
}

// Parse is Load for text. Relative local paths start at dir. It reads no other file.
func Parse(name, dir, text string) (*File, error) {
	doc, top, err := table.Parse(name, text)
	if err != nil {
		return nil, err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	stem := filepath.Join(dir, strings.TrimSuffix(filepath.Base(name), filepath.Ext(name)))
	l := &loader{doc: doc, exprs: map[string]*expr.Expr{}, File: &File{
		Name: name, Dir: dir, Text: text, State: stem + ".state.json", Log: stem + ".log",
		MaxRestarts: 20, Timezone: time.Local, SSH: SSH{Timeout: defaultTimeout},
		Brokers: map[string]*Broker{}, Groups: map[string]*Layer{}, Defaults: builtIn(),
		secretEnv: []string{PasswordEnv},
	}}
	l.read(top)
	if err := doc.Err(); err != nil {
		return nil, err
	}
	l.index()
	return l.File, nil
}

func (l *loader) read(top table.Value) {
	var defaults, groups, rules []table.Value // these name brokers and notifiers, so they come last
	top.Read(table.Fields{
		"state":        table.Into(&l.State, l.localPath),
		"log":          table.Into(&l.Log, l.localPath),
		"max_restarts": func(v table.Value) { l.MaxRestarts = v.Int(0) },
		"timezone":     table.Into(&l.Timezone, timezone),
		"broker":       l.brokers,
		"ssh":          l.ssh,
		"notify":       l.notifiers,
		"send":         l.senders,
		"defaults":     func(v table.Value) { defaults = []table.Value{v} },
		"group":        table.Into(&groups, table.Value.Named),
		"rule":         table.Into(&rules, table.Value.Items),
	})
	if own, _ := filepath.Abs(l.Name); l.State == l.Log || l.State == own || l.Log == own {
		l.doc.Add(1, "state, log and the rules file must be three different files", "")
	}
	if len(l.Brokers) == 0 {
		l.Brokers["main"], l.brokerNames = localBroker("main"), []string{"main"}
	}
	for _, v := range defaults {
		l.Defaults.apply(l.layer("defaults", v, v.Known(keyNames)))
	}
	for _, v := range groups {
		l.Groups[v.Key] = l.layer("group."+v.Key, v, v.Known(keyNames))
		l.groupNames = append(l.groupNames, v.Key)
	}
	for _, v := range rules {
		l.Rules = append(l.Rules, l.rule(v))
	}
}

// localPath reads a path on this machine.
func (l *loader) localPath(v table.Value) string {
	path := v.Text()
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, err := os.UserHomeDir()
		if err != nil {
			v.Problem("write the whole path", "%s: %v", v.Key, err)
		}
		return filepath.Join(home, rest)
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(l.Dir, path)
}

// expression compiles each different text once, however many rules repeat it.
func (l *loader) expression(v table.Value) *expr.Expr {
	source := v.Text()
	if l.exprs[source] == nil && source != "" {
		compiled, err := expr.Compile(source)
		if err != nil {
			v.Problem("", "%s is not valid jq: %v", v.Key, err)
		}
		l.exprs[source] = compiled
	}
	return l.exprs[source]
}

func timezone(v table.Value) *time.Location {
	name := v.Text()
	zone, err := time.LoadLocation(name)
	if err != nil {
		v.Problem(`names are like "Asia/Shanghai" or "UTC", in that letter case`, "unknown timezone %q", name)
	}
	return cmp.Or(zone, time.Local)
}

// ChildEnv is the environment for programs that protect starts: its own, less every secret.
func (f *File) ChildEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(f.secretEnv, name)
	})
}

// Package rules turns a rules file into validated rules that know their lines.
package rules

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
	_ "time/tzdata" // Windows and small containers have no zone files

	"protect/protect/rules/expr"
	"protect/protect/rules/tomlfile"
	"protect/protect/text"
)

// MaxSize is the limit on a rules file: about 200,000 rules.
const MaxSize = 32 * text.MiB

// maxExpression bounds how deeply jq and regular expressions can nest.
const maxExpression = 16384

const (
	maxTables = 1000 // of brokers, of notifiers and of senders
	tableSize = 1024 // about what a rule or a group takes in memory, without its values
)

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

	Secrets         []SecretKey
	MaxRestartsLine int

	exact    map[ID]*Rule
	patterns map[Place]*patternIndex
}

// Load reads the file at path. If it is refused for its content, the error is tomlfile.Problems.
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
	written, err := text.Read(r, MaxSize)
	if err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	return written, nil
}

// loader holds what is needed only while a file is read.
type loader struct {
	*File
	doc         *tomlfile.Document
	exprs       map[string]*expr.Expr
	brokerNames []string
	groupNames  []string

	groupByLower map[string]string
	validServers map[string]bool
}

// Parse is Load for text. Relative local paths start at dir. It reads no other file.
func Parse(name, dir, text string) (*File, error) {
	doc, top, err := tomlfile.Parse(name, text)
	if err != nil {
		return nil, err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	stem := filepath.Join(dir, strings.TrimSuffix(filepath.Base(name), filepath.Ext(name)))
	file := &File{
		Name: name, Dir: dir, Text: text, State: stem + ".state.json", Log: stem + ".log",
		MaxRestarts: 20, Timezone: time.Local, SSH: SSH{Timeout: defaultTimeout},
		Brokers: map[string]*Broker{}, Groups: map[string]*Layer{}, Defaults: builtIn(),
	}
	l := &loader{
		File: file, doc: doc,
		exprs: map[string]*expr.Expr{}, groupByLower: map[string]string{}, validServers: map[string]bool{},
	}
	l.read(top)
	if err := doc.Err(); err != nil {
		return nil, err
	}
	l.index()
	return l.File, nil
}

func (l *loader) read(top tomlfile.Value) {
	var senders, defaults, groups, rules []tomlfile.Value // these depend on the others, so they come last
	pathLine := 1
	top.Read(tomlfile.Fields{
		"state":        func(v tomlfile.Value) { l.State, pathLine = l.localPath(v), v.Line() },
		"log":          func(v tomlfile.Value) { l.Log, pathLine = l.localPath(v), v.Line() },
		"max_restarts": func(v tomlfile.Value) { l.MaxRestarts, l.MaxRestartsLine = v.Int(0), v.Line() },
		"timezone":     tomlfile.Into(&l.Timezone, timezone),
		"broker":       few(l.brokers),
		"ssh":          l.ssh,
		"notify":       few(l.notifiers),
		"send":         func(v tomlfile.Value) { senders = []tomlfile.Value{v} },
		"defaults":     func(v tomlfile.Value) { defaults = []tomlfile.Value{v} },
		"group":        tomlfile.Into(&groups, tomlfile.Value.Named),
		"rule":         tomlfile.Into(&rules, tomlfile.Value.Items),
	})
	if own := filepath.Join(l.Dir, filepath.Base(l.Name)); l.State == l.Log || l.State == own || l.Log == own {
		l.doc.Add(pathLine, "state, log and the rules file must be three different files", "")
	}
	if len(l.Brokers) == 0 {
		l.Brokers["main"], l.brokerNames = localBroker("main"), []string{"main"}
	}
	for _, v := range senders {
		few(l.senders)(v)
	}
	defaultsSize := 0
	for _, v := range defaults {
		l.Defaults.apply(l.layer("defaults", v, v.Known(keyNames)))
		defaultsSize = v.Size()
	}
	for _, v := range groups {
		if !v.Spend(tableSize) {
			return
		}
		l.Groups[v.Key] = l.layer("group."+v.Key, v, v.Known(keyNames))
		l.groupNames = append(l.groupNames, v.Key)
		l.groupByLower[strings.ToLower(v.Key)] = v.Key
	}
	for _, v := range rules {
		// What a rule inherits counts again, since every command works on each rule as a whole.
		if !v.Spend(tableSize + defaultsSize) {
			return
		}
		l.Rules = append(l.Rules, l.rule(v))
	}
}

// few limits the tables [KEY.NAME] that are compared each with each, or searched for every rule.
func few(read func(tomlfile.Value)) func(tomlfile.Value) {
	return func(tables tomlfile.Value) {
		if tables.Len() > maxTables {
			tables.Problem("", "there are more %s tables than the limit of %d", tables.Key, maxTables)
			return
		}
		read(tables)
	}
}

// localPath reads a path on this machine.
func (l *loader) localPath(v tomlfile.Value) string {
	path := v.Text()
	if strings.Contains(path, "\n") { // such as a private key, which no later error may quote
		v.Problem("save the text in a file, and write that file's path here", "%s must be a path, but has several lines", v.Key)
	}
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
func (l *loader) expression(v tomlfile.Value) *expr.Expr {
	source := v.Text()
	if len(source) > maxExpression {
		v.Problem("", "%s is longer than the limit of %d bytes", v.Key, maxExpression)
		return nil
	}
	if l.exprs[source] == nil && source != "" && !l.doc.Full() {
		compiled, err := expr.Compile(source)
		if err != nil {
			v.Problem("", "%s is not valid jq: %v", v.Key, err)
			return nil
		}
		v.Spend(compiled.Size)
		l.exprs[source] = compiled
	}
	return l.exprs[source]
}

func timezone(v tomlfile.Value) *time.Location {
	name := v.Text()
	zone, err := time.LoadLocation(name)
	if err != nil {
		v.Problem(`names are like "Asia/Shanghai" or "UTC", in that letter case`, "unknown timezone %q", name)
	}
	return cmp.Or(zone, time.Local)
}

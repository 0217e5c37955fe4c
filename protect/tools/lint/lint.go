// Package lint finds what is wrong in a rules file that loads.
package lint

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"protect/protect/rules"
	"protect/protect/rules/tomlfile"
	"protect/protect/text"
)

const (
	shortestWait = 10 * time.Second // two of the broker's 5 s statistics
)

type linter struct {
	*rules.File
	found   map[tomlfile.Problem]bool // a line of a group is wrong once, however many rules use it
	checked map[string][]tomlfile.Problem
}

// Check returns the problems of a file in line order. It reads no secret and needs no network.
func Check(file *rules.File) tomlfile.Problems {
	l := linter{file, map[tomlfile.Problem]bool{}, map[string][]tomlfile.Problem{}}
	l.settings()
	l.secrets()
	covering := file.Covering()
	for _, r := range file.Rules {
		if r.Match == "" {
			l.exact(r)
		} else if first := covering(r); first != nil && first != r {
			l.error(r.Line, "put the narrower pattern first", "the rule never applies: the match on line %d takes all of its queues", first.Line)
		}
		if r.Enabled {
			l.restart(r)
			l.times(r)
			l.expressions(r)
		}
	}
	problems := make(tomlfile.Problems, 0, len(l.found))
	for p := range l.found {
		p.File = file.Name
		problems = append(problems, p)
	}
	slices.SortFunc(problems, func(a, b tomlfile.Problem) int { return cmp.Or(a.Line-b.Line, strings.Compare(a.Text, b.Text)) })
	return problems
}

func (l linter) error(line int, hint, format string, args ...any) {
	l.found[tomlfile.Problem{Line: line, Text: fmt.Sprintf(format, args...), Hint: hint}] = true
}

func (l linter) warn(line int, hint, format string, args ...any) {
	l.found[tomlfile.Problem{Line: line, Text: fmt.Sprintf(format, args...), Hint: hint, Warning: true}] = true
}

func lineOf(r *rules.Rule, key string) int {
	_, line := r.Origin(key)
	return cmp.Or(line, r.Line)
}

func (l linter) settings() {
	if len(l.Rules)+len(l.Senders) == 0 {
		l.warn(1, "add a [[rule]] with queue or match", "the file has no rules, so nothing is watched")
	}
	if l.MaxRestarts == 0 {
		l.warn(l.MaxRestartsLine, "for a trial, set restart = false in [defaults]", "max_restarts = 0 holds back every restart")
	}
	used := map[string]bool{}
	for _, r := range l.Rules {
		for _, name := range r.Use {
			used[name] = true
		}
	}
	for name, group := range l.Groups {
		if !used[name] {
			l.warn(group.Line, fmt.Sprintf("add use = [%q] to a rule, or remove the group", name), "no rule uses the group %s", name)
		}
	}
}

func (l linter) secrets() {
	for _, s := range l.Secrets {
		switch inline := s.Inline.Reveal(); {
		case inline != "" && inline != "guest" && othersCanRead(l.Name):
			l.warn(s.Line, fmt.Sprintf("move it to a %s_file that has mode 600 and is not in git", s.Key), "%s is written in a file that others can read", s.Key)
		case s.File != "" && othersCanRead(s.File):
			l.warn(s.Line, "chmod 600 "+s.File, "%s names a file that others can read", s.Key)
		}
	}
}

func othersCanRead(path string) bool {
	info, err := os.Stat(path)
	return err == nil && runtime.GOOS != "windows" && info.Mode()&0o004 != 0
}

// LooksLikePattern reports whether a queue's name was probably meant as a glob or a regular expression.
func LooksLikePattern(name string) bool {
	return strings.ContainsAny(name, `*[\|^`) || strings.Contains(name, ".+") || strings.Contains(name, "??") ||
		strings.Contains(name, "${") || strings.HasSuffix(name, "?") || strings.HasSuffix(name, "$")
}

func (l linter) exact(r *rules.Rule) {
	id := r.ID(r.Queue)
	if first := l.RuleFor(id); first != r {
		l.error(r.Line, "only the first applies; merge them", "the queue %s already has a rule, on line %d", r.Queue, first.Line)
		return
	}
	if LooksLikePattern(r.Queue) {
		l.warn(r.Line, "queue is an exact name; use match, where .* stands for any text", "the queue %s looks like a pattern", r.Queue)
	} else if hint := tomlfile.PunctuationHint(r.Queue); hint != "" {
		l.warn(r.Line, hint, "the queue %q has a character that may not be meant", r.Queue)
	}
	if !r.Enabled || r.Sets("servers") {
		return
	}
	if m := l.MatchFor(id); m != nil && m.Enabled && len(m.Servers) > 0 {
		l.warn(r.Line, "an exact rule inherits nothing from a match; give it servers and a script, or servers = [] if it is only to alert",
			"the rule takes %s from the match on line %d, which restarts it, and restarts nothing", r.Queue, m.Line)
	}
}

var group = regexp.MustCompile(`\$\{\w+\}`)

func (l linter) restart(r *rules.Rule) {
	if r.Script+r.Command != "" && !r.Sets("servers") {
		if layer, _ := r.Origin(actionKey(r)); layer.Name != "defaults" {
			l.warn(r.Line, `add servers ("local" is this machine), or servers = [] if it is only to alert`, "the rule has a %s but no servers, so it restarts nothing", actionKey(r))
		}
	}
	for _, s := range []rules.Setting{{Key: "path", Value: r.Path}, {Key: "script", Value: r.Script}} {
		if hint := tomlfile.PunctuationHint(s.Value); hint != "" {
			l.warn(lineOf(r, s.Key), hint, "%s has a character that may not be meant", s.Key)
		}
		if strings.Contains(s.Value, "$") && strings.Contains(group.ReplaceAllString(s.Value, ""), "$") {
			l.warn(lineOf(r, s.Key), "write a group of match as ${name}, and the home folder as ~/", "the $ in %s is taken literally", s.Key)
		}
	}
	if strings.Contains(r.Script, " ") {
		l.warn(lineOf(r, "script"), "arguments go in args", "the space in script is taken as part of the file's name")
	}
	if r.RestartTimeout > rules.RestartsUntil {
		l.warn(lineOf(r, "restart_timeout"), "a script that takes longer is left running",
			"restart_timeout has no effect above %s, when a pass stops waiting", text.Duration(rules.RestartsUntil))
	}
}

func actionKey(r *rules.Rule) string {
	if r.Command != "" {
		return "command"
	}
	return "script"
}

func (l linter) times(r *rules.Rule) {
	for _, wait := range []struct {
		key string
		time.Duration
	}{{"for", r.For}, {"lagging_after", r.LaggingAfter}, {"silent_after", r.SilentAfter}, {"forward_within", r.ForwardWithin}} {
		if wait.Duration < shortestWait && (wait.Duration > 0 || wait.key == "forward_within") {
			l.warn(lineOf(r, wait.key), "allow at least "+text.Duration(shortestWait),
				"%s is too short: the broker's statistics are up to 5s old, so a working queue can look still", wait.key)
		}
	}
	for _, key := range []string{"hours", "dates"} {
		if layer, line := r.Origin(key); !r.WatchesSilence() && layer != nil && layer.Name == "rule" {
			l.warn(line, "it limits what counts as silence, not when restarts happen", "%s has no effect without silent_after", key)
		}
	}
}

package importer

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"

	"protect/protect/rules"
	"protect/protect/rules/tomlfile"
	"protect/protect/text"
	"protect/protect/tools/lint"
)

// call is what one rule is made from.
type call struct {
	line                int
	queue, path, script string
	servers, comments   []string
}

func (s *script) convert(c *syntax.CallExpr, comments []syntax.Comment) {
	args, err := s.fields(c.Args)
	if err != nil {
		s.leave(c, err.Error(), "write the value out in a copy of the script")
		return
	}
	if len(args) < 5 {
		s.leave(c, "it has "+text.Count(len(args)-1, "argument"), cmp.Or(punctuation(args...), "a call has a queue, one or more servers, a path and a script"))
		return
	}
	last := len(args) - 1
	next := &call{line: int(c.Pos().Line()), queue: args[1], path: args[last-1], script: args[last]}
	next.servers = strings.FieldsFunc(strings.Join(args[2:last-1], ","), func(r rune) bool { return r == ',' || r == ' ' })
	if why, hint := next.fault(); why != "" {
		s.leave(c, why, hint)
		return
	}
	next.path = path.Clean(next.path)
	first := s.byQueue[next.queue]
	if first == nil {
		first = &call{line: next.line, queue: next.queue, path: next.path, script: next.script, comments: worthKeeping(comments)}
		s.byQueue[next.queue], s.calls = first, append(s.calls, first)
	}
	if first.path != next.path || first.script != next.script {
		s.leave(c, fmt.Sprintf("line %d has another path or script for the queue %s", first.line, next.queue),
			"a queue has one rule; a command can run both scripts")
		return
	}
	s.steps += len(first.servers)
	first.servers = slices.Compact(slices.Sorted(slices.Values(append(first.servers, next.servers...))))
}

func punctuation(texts ...string) string { return tomlfile.PunctuationHint(strings.Join(texts, "")) }

// fault says why a call cannot be a rule as it stands.
func (c *call) fault() (why, hint string) {
	all := append([]string{c.queue, c.path, c.script}, c.servers...)
	switch {
	case punctuation(all...) != "":
		return "an argument has a character that was probably not meant", punctuation(all...)
	case len(c.servers) == 0 || slices.ContainsFunc(all, func(arg string) bool {
		return arg == "" || arg != strings.TrimSpace(arg) || arg != text.Printable(arg)
	}):
		return "an argument is empty, or has a stray space or a control character", ""
	case strings.Contains(c.queue, "%"):
		return "the queue's name may be written for a URL, with %", "write the rule with the name that the broker shows"
	case lint.LooksLikePattern(c.queue):
		return "the queue's name looks like a pattern", "write a rule with match"
	case strings.ContainsAny(c.path+c.script, "$`;&|<>'\"\\") || strings.Contains(c.script, " "):
		return "the path or script has text that a shell on the server would interpret", "write a rule with args or command"
	}
	for _, server := range c.servers {
		if strings.EqualFold(server, rules.Local) {
			return `the server "local" is a host name here, but in a rule it means this machine, without SSH`, "write the rule by hand, with the host's full name if it is another machine"
		}
		if !rules.ValidServer(server) {
			return "an argument between the queue and the path is not [user@]host[:port]", ""
		}
	}
	return "", ""
}

// worthKeeping returns the comments of a call, but for those that are code or may be secret.
func worthKeeping(comments []syntax.Comment) (kept []string) {
	for _, comment := range comments {
		if strings.Contains(comment.Text, function) {
			kept = nil // what stood above a call that is commented out is about that call
		} else if !strings.HasPrefix(comment.Text, "!") && !tomlfile.MayHoldSecret(comment.Text) && !strings.Contains(comment.Text, "curl") {
			kept = append(kept, "#"+text.Printable(strings.TrimSuffix(strings.ReplaceAll(comment.Text, "\t", " "), "\n")))
		}
	}
	return kept
}

const preamble = `# Converted from %s. Before these rules replace it:
#  - args = ["restart"] is an assumption. Check how protect_messages calls the scripts.
#  - Only its calls were read. Check the threshold in when, and add a [broker.NAME] table
#    unless the broker is http://127.0.0.1:15672 with the user guest.
#  - Silence rules must be added: nothing here notices a queue that stops receiving.
#    See silent_after and upstream.
%s
[defaults]
when = ".messages > 10"
for = "2m"   # "auto" learns each queue's pace, and waits longer for slow tasks
args = ["restart"]
# restart = false   # for a trial beside the old script
`

// group is what several calls share: servers, and a path unless it is empty.
type group struct{ servers, path string }

func (s *script) write() string {
	var notes, groups, body strings.Builder
	for _, line := range s.sourced {
		fmt.Fprintf(&notes, "#  - Line %d runs shell text from elsewhere, which was not searched for calls.\n", line)
	}
	for _, p := range s.problems {
		fmt.Fprintf(&notes, "#  - Line %d: %s\n", p.Line, text.Printable(p.Text))
	}
	own, uses := make([]group, len(s.calls)), map[group]int{}
	for i, c := range s.calls {
		own[i] = group{quoteList(c.servers), c.path}
		uses[own[i]]++
	}
	for _, g := range own {
		if uses[g] == 1 {
			uses[group{servers: g.servers}]++
		}
	}
	names, taken := map[group]string{}, map[string]int{}
	for i, c := range s.calls {
		g := own[i]
		if uses[g] == 1 {
			g.path = ""
		}
		if uses[g] > 1 && names[g] == "" {
			names[g] = groupName(c.servers, taken)
			fmt.Fprintf(&groups, "\n[group.%s]\nservers = %s\n%s", names[g], g.servers, pathLine(g.path))
		}
		fmt.Fprintf(&body, "\n%s[[rule]]\nqueue = %s\n", strings.Join(append(c.comments, ""), "\n"), quote(c.queue))
		if names[g] != "" {
			fmt.Fprintf(&body, "use = [%q]\n", names[g])
		} else {
			fmt.Fprintf(&body, "servers = %s\n", g.servers)
		}
		if g.path == "" {
			body.WriteString(pathLine(c.path))
		}
		fmt.Fprintf(&body, "script = %s\n", quote(c.script))
	}
	return fmt.Sprintf(preamble, text.Printable(s.name), &notes) + groups.String() + body.String()
}

func pathLine(path string) string {
	if path == "" {
		return ""
	}
	return "path = " + quote(path) + "\n"
}

func groupName(servers []string, taken map[string]int) string {
	name := strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return '_'
		}
		return unicode.ToLower(r)
	}, strings.Join(servers[:min(3, len(servers))], "_"))
	if taken[name]++; taken[name] > 1 {
		return fmt.Sprint(name, "-", taken[name])
	}
	return name
}

// quote relies on fault: for text without control characters, Go's quoting is TOML's.
func quote(text string) string { return strconv.Quote(text) }

func quoteList(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = quote(text)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// Package importer turns the protect_messages calls of a shell script into rules. It follows the
// script as far as its text alone decides what happens, and runs none of it.
package importer

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"

	"protect/protect/rules/tomlfile"
	"protect/protect/text"
)

const function = "protect_messages"

// Loops and functions can make a short script endless.
const (
	maxSteps = 2_000_000
	maxDepth = 20
)

// script is the state of the shell at one point of the script.
type script struct {
	name, text string
	vars       variables
	functions  map[string]*syntax.Stmt
	clobbered  []string              // the variables that protect_messages itself sets
	frames     []variables           // for each running function, what its locals hide
	following  map[*syntax.Stmt]bool // the functions that doubt is inside
	reached    map[*syntax.CallExpr]bool
	jump       jump
	steps      int
	depth      int // of function calls
	loops      int // how many for loops are being unrolled

	calls    []*call
	byQueue  map[string]*call
	sourced  []int // lines that read another file
	problems tomlfile.Problems
}

// Script returns the rules for a script, and the calls that are not in them. The error is
// for a script that cannot be read at all.
func Script(name, text string) (toml string, left tomlfile.Problems, err error) {
	s := &script{
		name: name, text: strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), vars: variables{}, functions: map[string]*syntax.Stmt{},
		following: map[*syntax.Stmt]bool{}, reached: map[*syntax.CallExpr]bool{}, byQueue: map[string]*call{},
	}
	file, err := s.parse()
	if err != nil {
		return "", nil, err
	}
	if s.run(file.Stmts); s.steps > maxSteps {
		return "", nil, fmt.Errorf("%s: its loops and functions take more than the limit of %d steps", name, maxSteps)
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		if c, ok := node.(*syntax.CallExpr); ok && !s.reached[c] && s.mentions(c) {
			s.leave(c, "nothing was seen to reach it, as in a function that is never called", "")
		}
		if statement, ok := node.(*syntax.Stmt); ok && s.feedsAShell(statement) {
			s.leave(statement.Cmd.(*syntax.CallExpr), "it is in text that is handed to another shell", "")
		}
		return true
	})
	if len(s.calls)+len(s.problems) == 0 {
		return "", nil, fmt.Errorf("%s has no %s calls", name, function)
	}
	slices.SortStableFunc(s.problems, func(a, b tomlfile.Problem) int { return a.Line - b.Line })
	s.problems = slices.Compact(s.problems)
	return s.write(), s.problems, nil
}

func (s *script) parse() (*syntax.File, error) {
	for i, line := range strings.Split(s.text, "\n") {
		if strings.ContainsRune(line, utf8.RuneError) || strings.ContainsRune(line, 0) {
			return nil, tomlfile.Problems{{File: s.name, Line: i + 1, Text: "this line is not text in the encoding expected",
				Hint: "name the script's encoding, such as --encoding gbk; the default is UTF-8"}}
		}
	}
	file, err := syntax.NewParser(syntax.KeepComments(true)).Parse(strings.NewReader(s.text), "")
	if wrong, ok := errors.AsType[syntax.ParseError](err); ok {
		line := int(wrong.Pos.Line())
		source, _, _ := strings.Cut(s.text[min(int(wrong.Pos.Offset()), len(s.text)):], "\n")
		return nil, tomlfile.Problems{{File: s.name, Line: line, Text: "not valid shell: " + wrong.Text, Hint: tomlfile.PunctuationHint(source)}}
	}
	if err != nil {
		return nil, fmt.Errorf("%s:%w", s.name, err)
	}
	return file, nil
}

func (s *script) leave(c *syntax.CallExpr, why, hint string) {
	s.reached[c] = true
	s.problems = append(s.problems, tomlfile.Problem{
		File: s.name, Line: int(c.Pos().Line()), Text: "call not converted: " + text.Shorten(why, 300), Hint: hint,
	})
}

func (s *script) source(node syntax.Node) string {
	return s.text[min(int(node.Pos().Offset()), len(s.text)):min(int(node.End().Offset()), len(s.text))]
}

var mention = regexp.MustCompile(`(^|[\s"';=])` + function + `[\s"']`)

// mentions reports whether a command calls the function, is meant to, or hands it to something like eval.
func (s *script) mentions(c *syntax.CallExpr) bool {
	if len(c.Args) == 0 || slices.Contains([]string{"echo", "printf", "logger", "unset", "type"}, c.Args[0].Lit()) {
		return false
	}
	if first := c.Args[0].Lit(); s.functions[first] == nil && strings.Contains(strings.ToLower(first), function) {
		return true
	}
	return slices.ContainsFunc(c.Args, func(word *syntax.Word) bool {
		text := s.source(word)
		return strings.Contains(text, function) && !strings.Contains(text, "$(") && mention.MatchString(text+" ")
	}) || s.command(c) == function
}

// feedsAShell finds calls in a here-document. To any other command, one is text or a comment.
func (s *script) feedsAShell(statement *syntax.Stmt) bool {
	c, ok := statement.Cmd.(*syntax.CallExpr)
	return ok && len(c.Args) > 0 && slices.Contains([]string{"sh", "bash", "ssh", "su", "sudo"}, path.Base(c.Args[0].Lit())) &&
		slices.ContainsFunc(statement.Redirs, func(r *syntax.Redirect) bool { return r.Hdoc != nil && mention.MatchString(s.source(r.Hdoc)) })
}

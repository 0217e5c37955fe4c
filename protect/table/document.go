// Package table reads a TOML file strictly, knowing the line of every value.
package table

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/BurntSushi/toml"

	"protect/protect/words"
)

// Problem is something wrong on one line of a file.
type Problem struct {
	File    string
	Line    int
	Text    string
	Hint    string
	Warning bool
}

func (p Problem) String() string {
	text := words.Printable(fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Text))
	if p.Hint != "" {
		text += "\nhint: " + words.Printable(p.Hint)
	}
	return text
}

// Problems is the error of a file that is refused.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// Document collects the problems of one file, so that all are reported at once.
type Document struct {
	name     string
	problems Problems
}

// Parse returns the top table of text. The error is Problems.
func Parse(name, text string) (*Document, Value, error) {
	doc := &Document{name: name}
	if line, problem := notText(text); problem != "" {
		doc.Add(line, problem, "save the file as UTF-8")
		return nil, Value{}, doc.Err()
	}
	at, tooDeep := positions(text)
	if tooDeep > 0 {
		doc.Add(tooDeep, fmt.Sprintf("keys or lists are nested deeper than the limit of %d", maxDepth), "")
		return nil, Value{}, doc.Err()
	}
	var top map[string]any
	if _, err := toml.Decode(text, &top); err != nil {
		doc.syntaxError(text, err)
		return nil, Value{}, doc.Err()
	}
	return doc, Value{doc: doc, raw: top, at: at}, nil
}

// Add records a problem.
func (d *Document) Add(line int, text, hint string) {
	d.problems = append(d.problems, Problem{File: d.name, Line: line, Text: text, Hint: hint})
}

// Err returns the problems in line order, each once, or nil.
func (d *Document) Err() error {
	if len(d.problems) == 0 {
		return nil
	}
	slices.SortFunc(d.problems, func(a, b Problem) int { return cmp.Or(a.Line-b.Line, strings.Compare(a.Text, b.Text)) })
	d.problems = slices.Compact(d.problems)
	return d.problems
}

func notText(text string) (line int, problem string) {
	for i, content := range strings.Split(text, "\n") {
		if !utf8.ValidString(content) || strings.ContainsRune(content, 0) {
			return i + 1, "this line is not UTF-8; the file may be in GBK, ANSI or UTF-16"
		}
	}
	return 0, ""
}

// MayHoldSecret reports whether a line of a file must not be shown.
func MayHoldSecret(line string) bool { return secretive.MatchString(line) }

var secretive = regexp.MustCompile(`(?i)pas+w|pwd|secret|token|hook|key\s*=|://`)

func (d *Document) syntaxError(text string, err error) {
	var syntax toml.ParseError
	if !errors.As(err, &syntax) {
		d.Add(1, err.Error(), "")
		return
	}
	lines := strings.Split(text, "\n")
	line := min(1+strings.Count(text[:max(0, min(syntax.Position.Start, len(text)))], "\n"), len(lines))
	source, problem := lines[line-1], strings.ToLower(syntax.Message[:1])+syntax.Message[1:]
	hint := punctuationHint(source)
	if strings.Contains(problem, "escape") || strings.Contains(problem, "hexadecimal") {
		hint = `put text with backslashes in single quotes: 'Q_\d+'`
	}
	if strings.Contains(problem, "expected value") || strings.Contains(problem, "to end with a newline") {
		hint = cmp.Or(hint, `text and durations go in quotes: "5m"`)
	}
	if MayHoldSecret(source + syntax.LastKey) {
		problem = "this line is not valid TOML (not quoted here, as it may hold a secret)"
	}
	d.Add(line, problem, hint)
}

// punctuationHint names the characters that word processors and Chinese input methods
// put in place of ASCII ones.
func punctuationHint(text string) string {
	switch {
	case strings.ContainsAny(text, "“”‘’„"):
		return `curly quotes are not quotes here; use " or '`
	case strings.ContainsAny(text, "\u00a0\u3000\u200b\ufeff"):
		return "there is a non-breaking, full-width or invisible space; use a plain one"
	case strings.ContainsAny(text, "，、。：；＝［］【】（）｛｝＂＇＞＜＃．－–—～"):
		return "there is full-width punctuation or a long dash; use the ASCII character"
	}
	return ""
}

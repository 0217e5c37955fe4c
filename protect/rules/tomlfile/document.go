// Package tomlfile reads a TOML file strictly, knowing the line of every value.
package tomlfile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2/unstable"

	"protect/protect/text"
)

// Problem is something wrong on one line of a file.
type Problem struct {
	File string
	Line int
	Text string
	Hint string
}

func (p Problem) String() string {
	written := text.Printable(fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Text))
	if p.Hint != "" {
		written += "\nhint: " + text.Printable(p.Hint)
	}
	return written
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

const (
	// Every key and value needs one of these marks, and they can be counted before the parser
	// takes any memory. A rule has about 15.
	marks    = "=,.[{"
	maxMarks = 3_000_000

	maxSpent    = 512 * text.MiB
	maxProblems = 1000

	notTOML = "this line is not valid TOML"
)

// Document collects the problems of one file, so that all are reported at once.
type Document struct {
	name     string
	problems Problems
	spent    int // see Value.Spend
}

// Parse returns the top table of text. The error is Problems.
func Parse(name, text string) (*Document, Value, error) {
	doc := &Document{name: name}
	if line := firstNotUTF8(text); line > 0 {
		doc.Add(line, "this line is not UTF-8; the file may be in GBK, ANSI or UTF-16", "save the file as UTF-8")
		return nil, Value{}, doc.Err()
	}
	if countMarks(text) > maxMarks {
		doc.Add(1, fmt.Sprintf("the file has too many keys and values: the limit is %d of the characters %s", maxMarks, marks),
			"write what many rules share once, in a group, or use match")
		return nil, Value{}, doc.Err()
	}
	data := []byte(text)
	top, err := buildTree(data)
	if err != nil {
		doc.syntaxError(data, err)
		return nil, Value{}, doc.Err()
	}
	return doc, Value{doc: doc, node: top}, nil
}

func countMarks(text string) (n int) {
	for _, mark := range marks {
		n += strings.Count(text, string(mark))
	}
	return n
}

// Add records a problem.
func (d *Document) Add(line int, text, hint string) {
	if d.Full() {
		return
	}
	d.problems = append(d.problems, Problem{File: d.name, Line: line, Text: text, Hint: hint})
	if len(d.problems) == maxProblems {
		last := fmt.Sprintf("there are %d problems, and no more were looked for", maxProblems)
		d.problems = append(d.problems, Problem{File: d.name, Line: line, Text: last})
	}
}

// Full reports whether the file is so large, or has so many problems, that reading on is of no use.
func (d *Document) Full() bool { return len(d.problems) >= maxProblems || d.spent > maxSpent }

// Err returns the problems in line order, each once, or nil.
func (d *Document) Err() error {
	if len(d.problems) == 0 {
		return nil
	}
	slices.SortFunc(d.problems, func(a, b Problem) int { return cmp.Or(a.Line-b.Line, strings.Compare(a.Text, b.Text)) })
	d.problems = slices.Compact(d.problems)
	return d.problems
}

func firstNotUTF8(text string) (line int) {
	for content := range strings.Lines(text) {
		line++
		if !utf8.ValidString(content) || strings.ContainsRune(content, 0) {
			return line
		}
	}
	return 0
}

// MayHoldSecret reports whether a line of a file must not be shown.
func MayHoldSecret(line string) bool { return secretive().MatchString(line) }

var secretive = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)pas+w|\bpass\b|pwd|secret|token|hook|key\s*=|://|:\S*@|密|口令`)
})

// syntaxError passes on none of a value: under a mistyped key, any value may be a password.
func (d *Document) syntaxError(text []byte, err error) {
	offset, problem := 0, notTOML
	if syntax, ok := errors.AsType[*unstable.ParserError](err); ok {
		offset = cap(text) - cap(syntax.Highlight)
		message, _, _ := strings.Cut(syntax.Message, " U+")
		if !strings.Contains(message, "keyword") {
			problem += ": " + strings.TrimSuffix(strings.TrimSuffix(message, " but got"), ":")
		}
	} else if wrong, ok := errors.AsType[misplaced](err); ok {
		offset, problem = wrong.offset, wrong.text
	}
	offset = max(0, min(offset, len(text)-1))
	before, after := string(text[:offset]), string(text[offset:])
	after, _, _ = strings.Cut(after, "\n")
	after, _, _ = strings.Cut(after, "#") // a comment may hold any punctuation
	source := before[strings.LastIndex(before, "\n")+1:] + after
	d.Add(1+strings.Count(before, "\n"), problem, syntaxHint(problem, source))
}

func syntaxHint(problem, source string) string {
	_, value, _ := strings.Cut(source, "=")
	value = strings.TrimSpace(value)
	switch {
	case strings.HasPrefix(problem, "key "):
		return "give each key once, and begin each rule with [[rule]]"
	case strings.Contains(problem, "nested"):
		return ""
	case strings.Contains(problem, "escape"):
		return `put text with backslashes in single quotes: 'Q_\d+'`
	case strings.Contains(strings.TrimSuffix(source, "\r"), "\r"), strings.Contains(problem, "carriage"):
		return "lines must end in LF or CRLF, not in CR alone"
	case strings.HasPrefix(source, "<<<<<<<"):
		return "finish the git merge"
	case PunctuationHint(source) != "":
		return PunctuationHint(source)
	case strings.EqualFold(value, "true"), strings.EqualFold(value, "false"):
		return "write true and false in lower case"
	case value != "" && !strings.ContainsAny(value, `"'`):
		return `text and durations go in quotes: "5m"`
	}
	return ""
}

// PunctuationHint names the characters that word processors and Chinese input methods
// put in place of ASCII ones.
func PunctuationHint(text string) string {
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

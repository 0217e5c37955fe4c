package lint

import (
	"fmt"

	"protect/protect/rules/tomlfile"
)

// Severity says how much a result matters.
type Severity string

// The severities. Only an Error means that a pass could not do its job.
const (
	Fine    Severity = "ok" // an online check says what it tried
	Warning Severity = "warning"
	Error   Severity = "error"
)

// Problem is one result of a check. It is about a Line of the file, or about a Subject outside it.
type Problem struct {
	Check    string
	Severity Severity
	File     string
	Line     int
	Subject  string // such as "state", "broker.main" or a server
	Text     string
	Hint     string
	Details  []string // a list that may be long
}

// Refusals gives the reasons for which a file does not load the form of other problems.
func Refusals(reasons tomlfile.Problems) (problems []Problem) {
	for _, r := range reasons {
		problems = append(problems, Problem{Check: "file/load", Severity: Error,
			File: r.File, Line: r.Line, Text: r.Text, Hint: r.Hint})
	}
	return problems
}

// Count returns how many of the problems have a severity.
func Count(problems []Problem, severity Severity) (n int) {
	for _, p := range problems {
		if p.Severity == severity {
			n++
		}
	}
	return n
}

func errorAt(line int, hint, format string, args ...any) Problem {
	return Problem{Severity: Error, Line: line, Text: fmt.Sprintf(format, args...), Hint: hint}
}

func warningAt(line int, hint, format string, args ...any) Problem {
	return Problem{Severity: Warning, Line: line, Text: fmt.Sprintf(format, args...), Hint: hint}
}

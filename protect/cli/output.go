package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"protect/protect/table"
	"protect/protect/words"
)

// printError writes an error, and each that was joined to it, to standard error.
func (a *app) printError(err error) {
	prefix := "protect: "
	if errors.As(err, new(table.Problems)) {
		prefix = "" // editors understand file:line at the start
	}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		if !strings.HasPrefix(line, "hint: ") {
			line = prefix + line
		}
		fmt.Fprintln(a.stderr, words.Printable(line))
	}
}

// printLines writes lines that are already printable.
func (a *app) printLines(lines ...string) error {
	if len(lines) == 0 {
		return nil
	}
	_, err := io.WriteString(a.stdout, strings.Join(lines, "\n")+"\n")
	return err
}

func (a *app) printJSON(value any) error {
	text, err := words.JSON(value, "  ")
	if err == nil {
		_, err = a.stdout.Write(text)
	}
	return err
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// progress rewrites one line of standard error, if a person is watching. An empty text clears it.
func (a *app) progress(text string) {
	if isTerminal(a.stderr) {
		fmt.Fprint(a.stderr, "\r\x1b[K", words.Printable(text))
	}
}

type colour string

const (
	bold   colour = "1"
	red    colour = "1;31"
	green  colour = "1;32"
	yellow colour = "1;33"
)

// paint colours text for a terminal, and leaves it alone for anything else.
func (a *app) paint(c colour, text string) string {
	if !isTerminal(a.stdout) || os.Getenv("NO_COLOR") != "" || os.Getenv("TERM") == "dumb" {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"protect/protect/rules/tomlfile"
	"protect/protect/text"
)

// printError writes an error, and each that was joined to it, to standard error.
func (a *app) printError(err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok && isJoin(err, joined.Unwrap()) {
		for _, part := range joined.Unwrap() {
			a.printError(part)
		}
		return
	}
	prefix := "protect: "
	if errors.As(err, new(tomlfile.Problems)) {
		prefix = "" // editors understand file:line at the start
	}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		fmt.Fprintln(a.stderr, text.Printable(prefix+line))
	}
	for _, hint := range text.Hints(err) {
		fmt.Fprintln(a.stderr, text.Printable("hint: "+hint))
	}
}

// isJoin tells errors.Join from a message that wraps several errors.
func isJoin(err error, parts []error) bool { return err.Error() == errors.Join(parts...).Error() }

// printLines writes lines that are already printable.
func (a *app) printLines(lines ...string) error {
	if len(lines) == 0 {
		return nil
	}
	_, err := io.WriteString(a.stdout, strings.Join(lines, "\n")+"\n")
	return err
}

func (a *app) printJSON(value any) error {
	written, err := text.JSON(value, "  ")
	if err == nil {
		_, err = a.stdout.Write(written)
	}
	return err
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// progress rewrites one line of standard error, if a person is watching. An empty text clears it.
func (a *app) progress(written string) {
	if isTerminal(a.stderr) {
		fmt.Fprint(a.stderr, "\r\x1b[K", text.Printable(written))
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

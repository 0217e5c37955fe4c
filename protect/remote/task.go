package remote

import (
	"cmp"
	"fmt"
	"path"
	"strings"
	"unicode/utf8"

	"protect/protect/text"
)

const (
	maxOutput = 2048
	maxHandle = 64
	convert   = "convert it on the server with dos2unix"
)

// task is a job and what the server has said about it so far.
type task struct {
	Job
	result Result

	started, exited, ended bool // ended: its output is complete
	partial                bool // a probe could not check all of it
	output                 string
}

// hear takes in one reply of jobs.sh.
func (t *task) hear(kind, written string) {
	switch kind {
	case "started":
		t.started = true
		t.result.Handle = text.Shorten(text.Printable(written), maxHandle)
	case "partial":
		t.partial = true
	case "line":
		t.output = tail(t.output + text.Printable(strings.TrimSuffix(written, "\r")) + "\n")
	case "end":
		t.ended = true
	case "refused":
		t.exited = true
		t.result.Err = t.refusal(written)
	case "exit":
		if t.exited {
			return // it was refused
		}
		t.exited = true
		t.result.Err = exitError(written)
		t.result.Handle = ""
	}
}

// tail returns the last whole characters of s that fit the limit on output.
func tail(s string) string {
	s = s[max(0, len(s)-maxOutput):]
	for s != "" && !utf8.RuneStart(s[0]) {
		s = s[1:]
	}
	return s
}

func (t *task) refusal(reply string) error {
	why, name, _ := strings.Cut(text.Printable(reply), " ")
	folder := text.Printable(cmp.Or(t.Path, "~"))
	script := text.Printable(t.Script)
	if !path.IsAbs(script) {
		script = path.Join(folder, script)
	}
	switch why {
	case "running":
		return ErrStillRunning
	case "syntax":
		return fmt.Errorf("the server's shell cannot read the command: %s", name)
	case "cd":
		return fmt.Errorf("the command cannot enter the folder %s", name)
	case "program":
		return fmt.Errorf("the command starts with %s, which is not there or may not be run", name)
	case "folder":
		return fmt.Errorf("there is no folder %s", folder)
	case "enter":
		return fmt.Errorf("no permission to enter the folder %s", folder)
	case "script":
		return fmt.Errorf("there is no script %s", script)
	case "crlf":
		return text.Hint(fmt.Errorf("%s has Windows line endings (CRLF)", script), convert)
	case "bom":
		return text.Hint(fmt.Errorf("%s starts with a byte order mark", script), convert)
	case "interpreter":
		return fmt.Errorf("the #! line of %s names a program that is not on the server", script)
	}
	return fmt.Errorf("no permission to read the script %s", script)
}

func exitError(reply string) error {
	status, crlf := strings.CutSuffix(reply, " crlf")
	err := fmt.Errorf("exit status %s", text.Printable(status))
	switch {
	case status == "0":
		return nil
	case crlf:
		return text.Hint(err, "some lines of the script have Windows line endings (CRLF); %s", convert)
	case status == "137" || status == "143": // SIGKILL and SIGTERM
		return text.Hint(fmt.Errorf("killed (%w)", err),
			"a script that kills by name may match its own file name; make it skip its own process, $$")
	}
	return err
}

package remote

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"unicode/utf8"

	"al.essio.dev/pkg/shellescape"

	"protect/protect/text"
)

const (
	maxOutput = 2048
	convert   = "convert it on the server with dos2unix"
)

// task is a job and what the server has said about it so far.
type task struct {
	Job
	result *Result

	started, exited, ended bool // ended: its output is complete
	output                 string
}

func (j Job) validate() error {
	switch {
	case (j.Script == "") == (j.Command == ""):
		return errors.New("a restart needs either a script or a command")
	case strings.Contains(j.Path+j.Script+j.Command+strings.Join(j.Args, ""), "\x00"):
		return errors.New("the path, script, arguments or command hold a zero byte")
	}
	return nil
}

// call returns the shell text that gives the job to a function of jobs.sh.
func (j Job) call(function string, number int) string {
	args := []string{function, strconv.Itoa(number), literal(j.Path)}
	if j.Script == "" {
		return shellescape.QuoteCommand(append(args, "", j.Command))
	}
	script := j.Script
	if !path.IsAbs(script) {
		script = "./" + script
	}
	return shellescape.QuoteCommand(append(append(args, script), j.Args...))
}

// literal spells a folder, from the home folder, so that cd cannot take it for an option
// or look for it in CDPATH.
func literal(folder string) string {
	if path.IsAbs(folder) {
		return folder
	}
	return "./" + strings.TrimPrefix(folder+"/", "~/")
}

// hear takes in one reply of jobs.sh.
func (t *task) hear(kind, written string) {
	switch kind {
	case "started":
		t.started = true
	case "line":
		t.output = tail(t.output + text.Printable(strings.TrimSuffix(written, "\r")) + "\n")
	case "end":
		t.ended = true
	case "refused":
		t.exited, t.result.Err = true, t.refusal(written)
	case "exit":
		if !t.exited {
			t.exited, t.result.Err = true, exitError(written)
		}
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

func (t *task) refusal(why string) error {
	folder := text.Printable(cmp.Or(t.Path, "~"))
	script := text.Printable(t.Script)
	if !path.IsAbs(script) {
		script = path.Join(folder, script)
	}
	switch why {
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

package remote

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"

	"al.essio.dev/pkg/shellescape"
)

// maxVariable keeps a job's environment far below the size at which no program can start.
const maxVariable = 32 << 10

func (j Job) validate() error {
	switch {
	case (j.Script == "") == (j.Command == ""):
		return errors.New("a restart needs either a script or a command")
	case strings.Contains(j.Path+j.Script+j.Command+strings.Join(j.Args, ""), "\x00"):
		return errors.New("the path, script, arguments or command hold a zero byte")
	}
	for _, variable := range j.Env {
		name, _, hasValue := strings.Cut(variable, "=")
		if !hasValue || name == "" || strings.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") != "" {
			return fmt.Errorf("%q is not the name of a variable", name)
		}
	}
	return nil
}

// runCall returns the shell text that gives the job to jobs.sh.
func (j Job) runCall(number int) string {
	script := j.scriptPath()
	toRun := cmp.Or(j.Command, shellescape.QuoteCommand(append([]string{script}, j.Args...)))
	words := []string{"job", strconv.Itoa(number), literal(j.Path), script, toRun, j.Unless}
	for _, variable := range j.Env {
		words = append(words, fitVariable(variable))
	}
	return shellescape.QuoteCommand(words)
}

func (j Job) scriptPath() string {
	if j.Script == "" || path.IsAbs(j.Script) {
		return j.Script
	}
	return "./" + j.Script
}

// literal spells a folder, from the home folder, so that cd cannot take it for an option
// or look for it in CDPATH.
func literal(folder string) string {
	if path.IsAbs(folder) {
		return folder
	}
	return "./" + strings.TrimPrefix(folder+"/", "~/")
}

// fitVariable changes only what no environment can hold. A long value loses whole words,
// because a part of an address in a list would be another address.
func fitVariable(variable string) string {
	variable = strings.ReplaceAll(variable, "\x00", `\x00`)
	if len(variable) <= maxVariable {
		return variable
	}
	lastSpace := strings.LastIndexByte(variable[:maxVariable+1], ' ')
	if lastSpace < 0 {
		return variable[:maxVariable]
	}
	return variable[:lastSpace]
}

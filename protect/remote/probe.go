package remote

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"al.essio.dev/pkg/shellescape"
	"mvdan.cc/sh/v3/syntax"
)

// Check is what Probe found out about a job.
type Check struct {
	Err error // why it could not start

	// Partial says that no fault was found, but that only running the job would show them all.
	// That holds for every command, and for a script that may be run but not read.
	Partial bool
}

// Probe logs in and checks that each job could start, but starts none. Of a command it checks
// the folder, the syntax and the first program. It tells progress, if not nil, how many jobs
// are done, one call at a time.
func Probe(ctx context.Context, config Config, jobs []Job, progress func(done int)) []Check {
	var mu sync.Mutex
	done := 0
	tasks := onServers(ctx, config, jobs, (*shell).probe, func() {
		mu.Lock()
		defer mu.Unlock()
		done++
		if progress != nil {
			progress(done)
		}
	})
	checks := make([]Check, len(jobs))
	for i, t := range tasks {
		checks[i] = Check{Err: t.result.Err, Partial: t.partial && t.result.Err == nil}
	}
	return checks
}

func (s *shell) probe(ctx context.Context, tasks []*task) {
	s.send(tasks, Job.probeCall, "\n")
	exited := func(t *task) bool { return t.exited }
	err := s.listen(ctx, tasks, exited, func() time.Time { return time.Now().Add(s.patience) })
	for _, t := range tasks {
		if !t.exited {
			t.result.Err = fmt.Errorf("not checked: %w", err)
		}
	}
}

// probeCall returns the shell text that has jobs.sh check the job.
func (j Job) probeCall(number int) string {
	if j.Script != "" {
		return shellescape.QuoteCommand([]string{"probe_script", strconv.Itoa(number), literal(j.Path), j.scriptPath()})
	}
	call := shellescape.QuoteCommand([]string{"probe_command", strconv.Itoa(number), literal(j.Path), j.Command})
	program, folders := firstProgram(j.Command)
	for _, name := range append([]string{program}, folders...) {
		inHome, found := strings.CutPrefix(name, "~/")
		if found {
			call += ` "$HOME"/` + shellescape.Quote(inHome)
		} else {
			call += " " + shellescape.Quote(name)
		}
	}
	return call
}

// firstProgram returns the program that a command is sure to start first, if that can be read
// from its text, and the folders that it enters before. Later programs may be made, or put on
// the PATH, by earlier ones.
func firstProgram(command string) (program string, folders []string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		return "", nil // the server's own shell judges the syntax
	}
	for _, statement := range inOrder(file.Stmts...) {
		words := plainWords(statement)
		switch {
		case len(words) == 0:
			return "", folders
		case words[0] != "cd":
			return words[0], folders
		case len(words) != 2 || words[1] == "" || strings.HasPrefix(words[1], "-"):
			return "", folders
		}
		folders = append(folders, words[1])
	}
	return "", folders
}

// inOrder takes apart statements that are joined by &&.
func inOrder(statements ...*syntax.Stmt) (flat []*syntax.Stmt) {
	for _, statement := range statements {
		pair, isPair := statement.Cmd.(*syntax.BinaryCmd)
		if isPair && pair.Op == syntax.AndStmt && !statement.Background {
			flat = append(flat, inOrder(pair.X, pair.Y)...)
		} else {
			flat = append(flat, statement)
		}
	}
	return flat
}

// plainWords returns the words of a simple command, with "" for each that the shell would expand.
func plainWords(statement *syntax.Stmt) (words []string) {
	call, isCall := statement.Cmd.(*syntax.CallExpr)
	if !isCall || len(call.Assigns) > 0 || statement.Negated {
		return nil
	}
	for _, arg := range call.Args {
		word := arg.Lit()
		if strings.ContainsAny(strings.TrimPrefix(word, "~/"), `\*?[{~`) {
			word = ""
		}
		words = append(words, word)
	}
	if statement.Background && words[0] == "cd" {
		return nil // it changes the folder of a subshell only
	}
	return words
}

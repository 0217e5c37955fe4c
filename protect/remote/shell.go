package remote

import (
	"bufio"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"

	"protect/protect/text"
)

//go:embed jobs.sh
var jobsText string

// loginText leads through the user's login shell to a /bin/sh that reads our input. The
// profile gets no input, except under csh, which allows nothing beside -l. sh, csh and
// fish all pass this on unchanged between single quotes.
const loginText = `case $SHELL in *csh) exec "$SHELL" -l;; esac; ` +
	`exec "${SHELL:-/bin/sh}" -l -c "exec /bin/sh <&7" 7<&0 </dev/null`

// lastCall is how long before a deadline the output of running jobs is fetched.
const lastCall = 500 * time.Millisecond

var (
	errLost = errors.New("the connection was lost")
	errMute = errors.New("the server stopped answering")
)

// whyEnded says in an operator's words why ctx ended.
func whyEnded(ctx context.Context) error {
	cause := context.Cause(ctx)
	switch {
	case errors.Is(cause, context.DeadlineExceeded):
		return errors.New("the time ran out")
	case errors.Is(cause, context.Canceled):
		return errors.New("protect was interrupted")
	}
	return cause
}

// shell is a logged-in /bin/sh on a server. All of the server's jobs go through it, so
// the profile runs once and sshd's MaxSessions limits nothing.
type shell struct {
	mark     string // tells replies from whatever else is printed
	input    chan string
	lines    chan string
	patience time.Duration
	hangUp   func() // ends the input
	close    func()
}

// newShell talks to a process that runs loginText. stop must unblock both streams.
func newShell(stdin io.WriteCloser, output io.Reader, patience time.Duration, stop func()) *shell {
	closed := make(chan struct{})
	s := &shell{mark: rand.Text(), input: make(chan string, 2), lines: make(chan string, 64), patience: patience}
	s.hangUp = sync.OnceFunc(func() { close(s.input) })
	s.close = func() { s.hangUp(); close(closed); stop() }
	go func() {
		defer stdin.Close()
		for text := range s.input {
			_, _ = io.WriteString(stdin, text) // a failure shows as the end of the output
		}
	}()
	go func() {
		defer close(s.lines)
		for reader := bufio.NewReaderSize(output, 8192); ; {
			line, err := reader.ReadSlice('\n')
			select {
			case s.lines <- strings.TrimSuffix(string(line), "\n"):
			case <-closed:
				return
			}
			if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
				return
			}
		}
	}()
	return s
}

// ready waits for the profile to end. No job is sent before that, so a login that we have
// given up on cannot start one later.
func (s *shell) ready(ctx context.Context) error {
	// The empty lines answer start-up files that read our input: .bashrc and those of csh.
	s.input <- strings.Repeat("\n", 32) + "exec /bin/sh -c 'echo; echo " + s.mark + "; exec /bin/sh'\n"
	said := ""
	for {
		select {
		case line, open := <-s.lines:
			if line == s.mark {
				return nil
			} else if !open {
				return text.Hint(fmt.Errorf("the login shell ended before it ran anything%s", said),
					"the account needs a shell, no forced command, and a profile that does not exit or exec without a terminal")
			} else if line = strings.TrimSpace(line); line != "" {
				said = ": " + text.Shorten(text.Printable(line), 200)
			}
		case <-ctx.Done():
			return text.Hint(fmt.Errorf("the login shell did not get ready: %w%s", whyEnded(ctx), said),
				"look for something slow in the login profile, or raise timeout in [ssh]")
		}
	}
}

// send gives the shell jobs.sh and calls to it. The braces make it read all before it
// runs any, and leave the rest of the input to the jobs that wait for its end.
func (s *shell) send(tasks []*task, call func(Job, int) string, separator string) {
	calls := make([]string, len(tasks))
	for i, t := range tasks {
		calls[i] = call(t.Job, i)
	}
	s.input <- fmt.Sprintf("{\n_mark=%s _cr='\r' _bom='\ufeff' _bom16='\xff\xfe'\n%s\n%s\nexit\n}\n",
		s.mark, jobsText, strings.Join(calls, separator))
}

// listen passes replies to their tasks until each one is done or it is time to stop.
func (s *shell) listen(ctx context.Context, tasks []*task, done func(*task) bool, until func() time.Time) error {
	for first := 0; ; {
		for first < len(tasks) && done(tasks[first]) {
			first++
		}
		if first == len(tasks) {
			return nil
		}
		select {
		case line, open := <-s.lines:
			if !open {
				return errLost
			}
			_, reply, _ := strings.Cut(line, s.mark+" ")
			if parts := strings.SplitN(reply, " ", 3); len(parts) == 3 {
				if i, err := strconv.Atoi(parts[0]); err == nil && i >= 0 && i < len(tasks) {
					tasks[i].hear(parts[1], parts[2])
				}
			}
		case <-time.After(time.Until(until())):
			return errMute
		case <-ctx.Done():
			return whyEnded(ctx)
		}
	}
}

func (s *shell) run(ctx context.Context, tasks []*task) {
	s.send(tasks, Job.runCall, " |\n")
	start := time.Now()
	err := s.listen(ctx, tasks, func(t *task) bool { return t.exited && t.ended }, func() time.Time {
		return waitEnd(ctx, start, tasks)
	})
	if errors.Is(err, errMute) {
		s.hangUp() // asks for the output of the jobs that are still running
		end := time.Now().Add(s.patience)
		err = s.listen(ctx, tasks, func(t *task) bool { return t.ended && (t.started || t.exited) }, func() time.Time { return end })
	}
	for _, t := range tasks {
		t.result.Output = strings.Trim(t.output, "\n")
		switch {
		case t.exited:
		case !t.started:
			t.result.Err = fmt.Errorf("no word that the restart began: %w", err)
		case t.ended || ctx.Err() != nil:
			t.result.Running = true
		default:
			t.result.Err = fmt.Errorf("the restart began, but then %w", err)
		}
	}
}

// waitEnd returns when the last unfinished task runs out of time.
func waitEnd(ctx context.Context, start time.Time, tasks []*task) time.Time {
	var longest time.Duration
	for _, t := range tasks {
		if !t.exited || !t.ended {
			longest = max(longest, t.Timeout)
		}
	}
	if deadline, ok := ctx.Deadline(); ok {
		left := deadline.Sub(start)
		longest = min(longest, max(left/2, left-lastCall))
	}
	return start.Add(longest)
}

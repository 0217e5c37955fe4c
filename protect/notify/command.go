package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"protect/protect/text"
)

// command gives a program the batch on its standard input.
type command table

func (c command) Notify(ctx context.Context, m Message) error {
	program, args := c.Command[0], c.Command[1:]
	input, err := json.Marshal(newBatch(c.file, m.news))
	if err != nil {
		return err
	}
	var output head
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = c.file.Dir
	cmd.Env = c.file.ChildEnv()
	cmd.Stdin = bytes.NewReader(append(input, '\n'))
	cmd.Stdout, cmd.Stderr = &output, &output
	cmd.WaitDelay = 500 * time.Millisecond // what it left running may hold the output open
	cancelChildrenToo(cmd)
	err = cmd.Run()
	switch {
	case cmd.ProcessState != nil && cmd.ProcessState.Success():
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("%s was stopped: %w", program, errLate)
	case cmd.ProcessState == nil:
		return err
	}
	failure := fmt.Sprintf("%s failed with %v: %s", program, err, quote(string(output), args...))
	return errors.New(strings.TrimSuffix(failure, ": "))
}

// head keeps the start of a program's output, however much it writes.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), text.MiB-len(*h))]...)
	return len(p), nil
}

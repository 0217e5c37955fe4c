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

	"protect/protect/rules"
	"protect/protect/text"
)

func runCommand(ctx context.Context, file *rules.File, command []string, b batch) error {
	input, err := json.Marshal(b)
	if err != nil {
		return err
	}
	var output head
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir, cmd.Env = file.Dir, file.ChildEnv()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(append(input, '\n')), &output, &output
	cmd.WaitDelay = 500 * time.Millisecond // what it left running may hold the output open
	cancelChildrenToo(cmd)
	switch err = cmd.Run(); {
	case cmd.ProcessState != nil && cmd.ProcessState.Success():
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("%s was stopped: %w", command[0], errLate)
	case cmd.ProcessState == nil:
		return err
	}
	return errors.New(strings.TrimSuffix(fmt.Sprintf("%s failed with %v: %s", command[0], err, quote(string(output), command[1:]...)), ": "))
}

// head keeps the start of a program's output, however much it writes.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), text.MiB-len(*h))]...)
	return len(p), nil
}

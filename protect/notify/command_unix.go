//go:build unix

package notify

import (
	"os/exec"
	"syscall"
)

// cancelChildrenToo keeps a script's hung curl from piling up, or sending after the retry has.
func cancelChildrenToo(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}

package notify

import "os/exec"

// cancelChildrenToo does nothing here: Windows has no process groups to kill.
func cancelChildrenToo(*exec.Cmd) {}

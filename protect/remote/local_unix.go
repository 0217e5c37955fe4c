//go:build unix

package remote

import (
	"os"
	"os/exec"
	"syscall"
)

// findShell chooses the shell whose profile is read. Cron sets SHELL to /bin/sh whatever the
// user's shell is, and sh skips .bash_profile. A service account has nologin or false, which
// run nothing, so only the shells that are known to take loginText are used.
const findShell = `_entry=$(getent passwd "$(id -u)" 2>/dev/null)
for _shell in "${SHELL#/bin/sh}" "${_entry##*:}" /bin/sh; do
	case ${_shell##*/} in sh | ash | dash | bash | ksh* | mksh | zsh | csh | tcsh | fish)
		[ -x "$_shell" ] && break
	esac
done
export SHELL="$_shell"
`

// localShell starts the shell in a session of its own, out of reach of the signals that
// end protect.
func localShell(config Config) (*shell, error) {
	output, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer writer.Close()
	cmd := exec.Command("/bin/sh", "-c", findShell+loginText)
	cmd.Env = append([]string{"HOME=" + homeDir(), "PATH=/usr/bin:/bin"}, config.Env...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = "/", writer, writer
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		_ = output.Close()
		return nil, err
	}
	go func() { _ = cmd.Wait() }()
	return newShell(stdin, output, config.Timeout, func() { _, _ = stdin.Close(), output.Close() }), nil
}

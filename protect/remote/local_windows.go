package remote

import (
	"errors"

	"protect/protect/text"
)

func localShell(Config) (*shell, error) {
	return nil, text.Hint(errors.New("it needs /bin/sh, which Windows does not have"),
		"name a server that is reached over SSH")
}

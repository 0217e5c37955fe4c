package remote

import (
	"errors"

	"protect/protect/words"
)

func localShell(Config) (*shell, error) {
	return nil, words.Hint(errors.New("it needs /bin/sh, which Windows does not have"),
		"name a server that is reached over SSH")
}

package cred

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"protect/protect/text"
)

// Origin is the key that names a file or a variable, as in "password_file at rules.toml:4".
// Errors give it in place of the name: people type the secret itself there by mistake, and a
// password can look just like a name.
type Origin string

func (o Origin) String() string { return cmp.Or(string(o), "the setting") }

// Source says where a secret is kept. At most one of Inline, File and Env is set, and nothing is
// read until Read, so commands that only look at the rules need no secret files.
type Source struct {
	Inline Secret
	File   string `json:"-"`
	Env    string `json:"-"`
	Origin Origin
}

// IsSet reports whether the source names anything.
func (s Source) IsSet() bool { return s.Inline.text != nil || s.File != "" || s.Env != "" }

// Read fetches the secret. An unset source gives the empty secret.
func (s Source) Read() (Secret, error) {
	switch {
	case s.File != "":
		return s.fromFile()
	case s.Env != "":
		return s.fromEnv()
	}
	return s.Inline, nil
}

func (s Source) fromEnv() (Secret, error) {
	written := os.Getenv(s.Env)
	if written == "" {
		return Secret{}, text.Hint(fmt.Errorf("cannot read the secret: %s names an environment variable that is not set", s.Origin),
			"the key takes a variable's name, not the secret itself; cron sets almost no variables, so a file is safer")
	}
	return NewSecret(written), nil
}

func (s Source) fromFile() (Secret, error) {
	written, err := readFile(s.File, s.Origin)
	written = strings.TrimSpace(written)
	switch {
	case err != nil:
		return Secret{}, fmt.Errorf("cannot read the secret: %w", err)
	case written == "":
		return Secret{}, fmt.Errorf("cannot read the secret: %s names a file that is empty", s.Origin)
	case strings.ContainsAny(written, "\r\n"):
		return Secret{}, fmt.Errorf("cannot read the secret: %s names a file that has more than one line", s.Origin)
	}
	return NewSecret(written), nil
}

// readFile returns the text of a small file. The error does not hold the path.
func readFile(path string, origin Origin) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", unreadable(origin, err)
	}
	defer file.Close()
	written, err := text.Read(file, text.MiB)
	if err != nil {
		return "", unreadable(origin, err)
	}
	return written, nil
}

func unreadable(origin Origin, err error) error {
	if withPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = withPath.Err
	}
	err = fmt.Errorf("%s: %w", origin, err)
	if errors.Is(err, fs.ErrNotExist) {
		return text.Hint(err,
			"the key takes a file's path, not what the file holds; a relative path starts at the folder of the rules")
	}
	return err
}

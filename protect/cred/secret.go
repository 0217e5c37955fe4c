// Package cred holds secrets in a form that cannot be printed, and builds TLS settings.
package cred

import (
	"fmt"
	"os"
	"strings"

	"protect/protect/text"
)

const hidden = "[hidden]"

// Secret is a password or token. No fmt verb and no encoder shows it.
type Secret struct{ text *string }

// NewSecret wraps text.
func NewSecret(text string) Secret { return Secret{&text} }

// Reveal returns the text, for the one place that sends it.
func (s Secret) Reveal() string {
	if s.text == nil {
		return ""
	}
	return *s.text
}

func (Secret) String() string { return hidden }

// Redact removes the secret from text that another program wrote.
func (s Secret) Redact(text string) string {
	if s.Reveal() == "" {
		return text
	}
	return strings.ReplaceAll(text, s.Reveal(), hidden)
}

// Source says where a secret is kept. At most one field is set, and nothing is read
// until Read, so commands that only look at the rules need no secret files.
type Source struct {
	Inline Secret
	File   string
	Env    string
}

// IsSet reports whether the source names anything.
func (s Source) IsSet() bool { return s.Inline.text != nil || s.File != "" || s.Env != "" }

// Read fetches the secret. An unset source gives the empty secret.
func (s Source) Read() (Secret, error) {
	switch {
	case s.File != "":
		return readFile(s.File)
	case s.Env != "":
		if written := os.Getenv(s.Env); written != "" {
			return NewSecret(written), nil
		}
		return Secret{}, text.Hint(fmt.Errorf("the environment variable %s is not set", s.Env),
			"cron starts with an almost empty environment; a secret file works everywhere")
	}
	return s.Inline, nil
}

func readFile(path string) (Secret, error) {
	file, err := os.Open(path)
	if err != nil {
		return Secret{}, fmt.Errorf("cannot read the secret: %w", err)
	}
	defer file.Close()
	written, err := text.Read(file, text.MiB)
	if err != nil {
		return Secret{}, fmt.Errorf("cannot read the secret in %s: %w", path, err)
	}
	switch written = strings.TrimSpace(written); {
	case written == "":
		return Secret{}, fmt.Errorf("the secret file %s is empty", path)
	case strings.ContainsAny(written, "\r\n"):
		return Secret{}, fmt.Errorf("the secret file %s has more than one line", path)
	}
	return NewSecret(written), nil
}

// Package cred holds secrets in a form that cannot be printed, and builds TLS settings.
package cred

import "strings"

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

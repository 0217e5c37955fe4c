package rules

import (
	"os"
	"slices"
	"strings"

	"protect/protect/cred"
)

// ChildEnv is the environment for programs that protect starts: its own, less every secret.
func (f *File) ChildEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return name == PasswordEnv || name != "" && slices.ContainsFunc(f.Secrets, func(s Secret) bool { return s.Env == name })
	})
}

// Redactor returns a function that removes from a script's output every secret of the file
// that can be read. Decoders share passwords with protect, and some print their settings.
func (f *File) Redactor() func(string) string {
	sources := []cred.Source{f.SSH.Password}
	for _, b := range f.Brokers {
		sources = append(sources, b.Login.Password)
	}
	for _, n := range f.Notifiers {
		sources = append(sources, n.Webhook)
	}
	for _, s := range f.Senders {
		sources = append(sources, s.Login.Password)
	}
	var secrets []cred.Secret
	for _, source := range sources {
		secret, _ := source.Read()
		secrets = append(secrets, secret)
	}
	// The longest goes first, or one that is part of another would leave the rest of it.
	slices.SortFunc(secrets, func(a, b cred.Secret) int { return len(b.Reveal()) - len(a.Reveal()) })
	return func(text string) string {
		for _, secret := range secrets {
			text = secret.Redact(text)
		}
		return text
	}
}

package rules

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"protect/protect/cred"
	"protect/protect/rules/tomlfile"
)

// SecretKey is a key of the file that holds or names a password or token.
type SecretKey struct {
	Key  string
	Line int
	cred.Source

	written cred.Secret
}

func (l *loader) origin(v tomlfile.Value) cred.Origin {
	return cred.Origin(fmt.Sprintf("%s at %s:%d", v.Key, l.Name, v.Line()))
}

// secret gives the three keys by which a secret can be set: KEY, KEY_file and KEY_env.
func (l *loader) secret(key string, source *cred.Source) tomlfile.Fields {
	set := func(v tomlfile.Value, to cred.Source) {
		if source.IsSet() {
			v.Problem("", "give only one of %s, %[1]s_file and %[1]s_env", key)
		}
		to.Origin = l.origin(v)
		*source = to
		l.Secrets = append(l.Secrets, SecretKey{v.Key, v.Line(), to, cred.NewSecret(v.Text())})
	}
	return tomlfile.Fields{
		key:           func(v tomlfile.Value) { set(v, cred.Source{Inline: cred.NewSecret(v.Text())}) },
		key + "_file": func(v tomlfile.Value) { set(v, cred.Source{File: l.localPath(v)}) },
		key + "_env":  func(v tomlfile.Value) { set(v, cred.Source{Env: v.Text()}) },
	}
}

func (l *loader) loginFile(path *string, origin *cred.Origin) func(tomlfile.Value) {
	return func(v tomlfile.Value) {
		*path = l.localPath(v)
		*origin = l.origin(v)
	}
}

// ChildEnv is the environment for programs that protect starts: its own, less every secret.
func (f *File) ChildEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return name == PasswordEnv || name != "" && slices.ContainsFunc(f.Secrets, func(s SecretKey) bool { return s.Env == name })
	})
}

// Redactor returns a function that removes from a script's output every secret of the file.
// Decoders share passwords with protect, and some print their settings.
func (f *File) Redactor() func(string) string {
	var secrets []cred.Secret
	for _, key := range f.Secrets {
		secret, err := key.Read()
		if err != nil {
			secret = key.written // it may be the secret itself, typed in place of a name
		}
		secrets = append(secrets, secret)
	}
	for _, b := range f.Brokers { // a password may also come from the command line's environment
		secrets = append(secrets, b.Login.Password.Inline)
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

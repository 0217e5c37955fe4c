package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"protect/protect/text"
)

// proof is what is offered to one server: key files, then the agent's keys, then a password.
type proof struct {
	methods []ssh.AuthMethod
	offered []string
	skipped []string
}

func (d *dialer) proof(ctx context.Context, t target) (*proof, error) {
	p := &proof{}
	var signers []ssh.Signer
	var locked [][]byte // public keys that only the agent can sign for
	for _, file := range d.keyFiles(t) {
		signer, err := d.keys.get(file, func() (ssh.Signer, error) { return readKey(file) })
		var passphrase *ssh.PassphraseMissingError
		switch {
		case err == nil:
			signers, p.offered = append(signers, signer), append(p.offered, "the key "+file)
		case errors.As(err, &passphrase):
			p.skipped = append(p.skipped, file+" needs a passphrase")
			if passphrase.PublicKey != nil {
				locked = append(locked, passphrase.PublicKey.Marshal())
			}
		case file == d.Key:
			return nil, text.Hint(fmt.Errorf("cannot use the key %s: %w", file, err),
				"key in [ssh] names a private key in OpenSSH or PEM format, not its .pub file")
		case !errors.Is(err, fs.ErrNotExist):
			p.skipped = append(p.skipped, fmt.Sprintf("%s: %v", file, err))
		}
	}
	// Servers allow six tries, so the agent's copies of named keys go before its others.
	var others []ssh.Signer
	for _, signer := range d.agentKeys(ctx) {
		public := signer.PublicKey().Marshal()
		if slices.ContainsFunc(locked, func(key []byte) bool { return bytes.Equal(key, public) }) {
			signers = append(signers, signer)
		} else if !strings.EqualFold(t.get("identitiesonly"), "yes") {
			others = append(others, signer)
		}
	}
	signers = append(signers, others...)
	if n := len(signers) - len(p.offered); n > 0 {
		p.offered = append(p.offered, text.Count(n, "key")+" from the agent")
	}
	p.methods = []ssh.AuthMethod{ssh.PublicKeys(signers...)}
	if d.Password.IsSet() {
		secret, err := d.password()
		if err != nil {
			return nil, err
		}
		p.methods = append(p.methods, ssh.Password(secret.Reveal()), answer(secret.Reveal()))
		p.offered = append(p.offered, "the password")
	}
	return p, nil
}

func (d *dialer) keyFiles(t target) []string {
	files := t.files("identityfile")
	if d.Key != "" {
		return append([]string{d.Key}, slices.DeleteFunc(files, func(file string) bool { return file == d.Key })...)
	} else if len(files) == 0 {
		return []string{expandHome("~/.ssh/id_ed25519"), expandHome("~/.ssh/id_ecdsa"), expandHome("~/.ssh/id_rsa")}
	}
	return files
}

func readKey(file string) (ssh.Signer, error) {
	text, err := readText(file)
	if err != nil {
		return nil, err
	}
	return ssh.ParsePrivateKey([]byte(text))
}

// agentKeys returns nothing if the agent is gone or mute, which leaves time for the key files.
func (d *dialer) agentKeys(ctx context.Context) []ssh.Signer {
	socket := os.Getenv("SSH_AUTH_SOCK")
	if socket == "" {
		return nil
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return nil
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	defer time.AfterFunc(d.Timeout/4, func() { _ = conn.Close() }).Stop()
	signers, _ := agent.NewClient(conn).Signers()
	return signers
}

// answer gives the password to the first hidden prompt only. A later one asks for
// something else, such as a one-time code or a new password.
func answer(password string) ssh.AuthMethod {
	given := false
	return ssh.KeyboardInteractive(func(_, _ string, questions []string, echo []bool) ([]string, error) {
		if len(questions) == 0 {
			return nil, nil
		} else if given || len(questions) > 1 || echo[0] {
			return nil, fmt.Errorf("the server asks for more than a password: %s", strings.Join(questions, " "))
		}
		given = true
		return []string{password}, nil
	})
}

func (p *proof) refusal(user string) error {
	why := fmt.Sprintf("the user %s was refused with %s", user, strings.Join(p.offered, " and "))
	hint := "check the user, and that the public key is in that user's ~/.ssh/authorized_keys on the server"
	if len(p.offered) == 0 {
		why, hint = "there is no key or password for the user "+user, "set key or password_file in [ssh]"
	} else if len(p.methods) > 1 {
		hint = "check the user and the password in [ssh], and that the server allows passwords"
	}
	if len(p.skipped) > 0 {
		why += " (" + strings.Join(p.skipped, "; ") + ")"
		hint = "cron has no agent and cannot type a passphrase: set key in [ssh] to a key that needs none"
	}
	return text.Hint(errors.New(text.Printable(why)), "%s", hint)
}

package remote

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
	xknownhosts "golang.org/x/crypto/ssh/knownhosts"

	"protect/protect/text"
)

// trust verifies one server's host key. No setting turns that off.
type trust struct {
	db   *knownhosts.HostKeyDB
	name string // host:port, as it is looked up
	file string // where a missing key belongs
}

// hostKeyError carries a refusal through the handshake unchanged.
type hostKeyError struct{ error }

func (d *dialer) trust(t target) (trust, error) {
	files := []string{d.KnownHosts}
	if d.KnownHosts == "" {
		if files = t.files("userknownhostsfile"); len(files) == 0 {
			files = []string{expandHome("~/.ssh/known_hosts"), expandHome("~/.ssh/known_hosts2")}
		}
		files = append(append(files, t.files("globalknownhostsfile")...), "/etc/ssh/ssh_known_hosts")
	}
	name := t.address()
	if alias := t.get("hostkeyalias"); alias != "" {
		name = net.JoinHostPort(strings.ToLower(alias), "22")
	}
	db, err := d.hostKeys.get(strings.Join(files, "\n"), func() (*knownhosts.HostKeyDB, error) {
		return knownhosts.NewDB(slices.DeleteFunc(slices.Clone(files), func(file string) bool {
			_, err := os.Stat(file)
			return errors.Is(err, fs.ErrNotExist)
		})...)
	})
	if err != nil {
		return trust{}, fmt.Errorf("cannot read the known hosts: %w", err)
	}
	return trust{db, name, files[0]}, nil
}

// algorithms asks first for the kinds of key on file: a server's other keys would look changed.
func (t trust) algorithms() []string {
	return append(t.db.HostKeyAlgorithms(t.name),
		ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
}

func (t trust) verify(_ string, remote net.Addr, key ssh.PublicKey) error {
	err := t.db.HostKeyCallback()(t.name, remote, key)
	if err == nil {
		return nil
	}
	seen, entry := key.Type()+" "+ssh.FingerprintSHA256(key), xknownhosts.Normalize(t.name)
	// The line holds the very key whose fingerprint is shown, and needs no route to the server.
	add := fmt.Sprintf(`printf '\n%%s\n' %s >> %s`, shellescape.Quote(xknownhosts.Line([]string{t.name}, key)), shellescape.Quote(t.file))
	if _, err := os.Stat(filepath.Dir(t.file)); err != nil {
		add = "mkdir -p -m 700 " + shellescape.Quote(filepath.Dir(t.file)) + " && " + add
	}
	var mismatch *xknownhosts.KeyError
	switch {
	case !errors.As(err, &mismatch):
		err = fmt.Errorf("its host key (%s) is refused: %w", seen, foreign(err))
	case len(mismatch.Want) == 0:
		err = text.Hint(fmt.Errorf("its host key (%s) is not in %s", seen, t.file),
			"if that is the server's fingerprint, run: %s", add)
	default:
		old := mismatch.Want[0]
		err = text.Hint(fmt.Errorf("its host key has changed: %s is not the one at %s:%d", seen, old.Filename, old.Line),
			"someone may be posing as the server; if it was reinstalled and that is its fingerprint, run: %s && %s",
			shellescape.QuoteCommand([]string{"ssh-keygen", "-f", old.Filename, "-R", entry}), add)
	}
	return hostKeyError{err}
}

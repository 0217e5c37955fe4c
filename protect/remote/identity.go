package remote

import (
	"cmp"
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

// identity is a key or a certificate that we can sign for.
type identity struct {
	name   string // in words
	signer ssh.Signer
}

const (
	agentsKey  = "a key of the agent"
	useOwnFile = "cron has no agent and cannot type a passphrase: set key in [ssh] to a key that needs none"
)

// identities returns the named keys, their certificates, and then the agent's other keys, since
// servers allow six tries. What it cannot use is noted in o.
func (d *dialer) identities(ctx context.Context, t target, o *offer) ([]identity, error) {
	files, filesErr := d.keyFiles(t)
	certificates, certificatesErr := t.files("certificatefile")
	inAgent, agentErr := d.agentKeys(ctx, t)
	if err := cmp.Or(filesErr, certificatesErr, agentErr); err != nil {
		o.skip("cron sets few variables: set key in [ssh]", "%v", err)
	}
	var named []identity
	for _, file := range files {
		signer, err := d.signerFor(file, inAgent)
		_, locked := errors.AsType[*ssh.PassphraseMissingError](err)
		switch {
		case err == nil:
			named = append(named, identity{"the key " + file, signer})
		case locked:
			o.skip(useOwnFile, "%s needs a passphrase", file)
		case file == d.Key:
			return nil, text.Hint(fmt.Errorf("cannot use the key %s: %w", file, err),
				"key in [ssh] names a private key in OpenSSH or PEM format, not its .pub file")
		case !errors.Is(err, fs.ErrNotExist):
			o.skip(useOwnFile, "%s: %v", file, err)
		}
		if t.settings["certificatefile"] == nil {
			certificates = append(certificates, file+"-cert.pub")
		}
	}
	for _, file := range certificates {
		signer, err := certify(file, slices.Concat(named, inAgent))
		if err == nil {
			named = append(named, identity{"the certificate " + file, signer})
		} else if !errors.Is(err, fs.ErrNotExist) {
			o.skip("", "%s: %v", file, err)
		}
	}
	if t.isOn("identitiesonly") {
		return named, nil
	}
	others := slices.DeleteFunc(inAgent, func(key identity) bool { return findSigner(named, key.signer.PublicKey()) != nil })
	return append(named, others...), nil
}

func (d *dialer) keyFiles(t target) ([]string, error) {
	if d.Key == "" {
		return t.files("identityfile", "~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa")
	}
	files, err := t.files("identityfile")
	others := slices.DeleteFunc(files, func(file string) bool { return file == d.Key })
	return append([]string{d.Key}, others...), err
}

// signerFor reads a private key. If that is locked or absent, or the file is the public half,
// the agent may sign instead.
func (d *dialer) signerFor(file string, inAgent []identity) (ssh.Signer, error) {
	signer, err := d.keys.get(file, func() (ssh.Signer, error) { return readPrivateKey(file) })
	if err == nil {
		return signer, nil
	}
	public, notPublic := readPublicKey(file)
	if notPublic == nil {
		err = errors.New("it is a public key, and no agent has its private half")
	} else if locked, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok && locked.PublicKey != nil {
		public = locked.PublicKey
	} else {
		public, _ = readPublicKey(file + ".pub")
	}
	if public != nil {
		signer = findSigner(inAgent, public)
	}
	if signer == nil {
		return nil, err
	}
	return signer, nil
}

// certify joins a certificate to the key that it is for.
func certify(file string, keys []identity) (ssh.Signer, error) {
	public, err := readPublicKey(file)
	if err != nil {
		return nil, err
	}
	cert, isCert := public.(*ssh.Certificate)
	if !isCert {
		return nil, errors.New("it is not a certificate")
	}
	if signer := findSigner(keys, cert); signer != nil {
		return signer, nil
	}
	if signer := findSigner(keys, cert.Key); signer != nil {
		return ssh.NewCertSigner(cert, signer)
	}
	return nil, errors.New("the key that it certifies is not at hand")
}

func findSigner(keys []identity, public ssh.PublicKey) ssh.Signer {
	for _, key := range keys {
		if sameKey(key.signer.PublicKey(), public) {
			return key.signer
		}
	}
	return nil
}

func readPrivateKey(file string) (ssh.Signer, error) {
	written, err := readText(file)
	if err != nil {
		return nil, err
	}
	return ssh.ParsePrivateKey([]byte(written))
}

func readPublicKey(file string) (ssh.PublicKey, error) {
	written, err := readText(file)
	if err != nil {
		return nil, err
	}
	return parseKey(written)
}

// agentSocket applies IdentityAgent. It returns "" for no agent.
func (t target) agentSocket() (string, error) {
	written := t.get("identityagent")
	switch {
	case written == "" || written == "SSH_AUTH_SOCK":
		return os.Getenv("SSH_AUTH_SOCK"), nil
	case written == "none":
		return "", nil
	case strings.HasPrefix(written, "$") && !strings.HasPrefix(written, "${"):
		return os.Getenv(written[1:]), nil
	}
	return t.expand(written)
}

// agentKeys returns nothing if the agent is gone or mute, which leaves time for the key files.
func (d *dialer) agentKeys(ctx context.Context, t target) (keys []identity, err error) {
	socket, err := t.agentSocket()
	if socket == "" || err != nil {
		return nil, err
	}
	for _, signer := range d.askAgent(ctx, socket) {
		keys = append(keys, identity{agentsKey, signer})
	}
	return keys, nil
}

func (d *dialer) askAgent(ctx context.Context, socket string) []ssh.Signer {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return nil
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	defer time.AfterFunc(d.Timeout/4, func() { _ = conn.Close() }).Stop()
	signers, _ := agent.NewClient(conn).Signers()
	return signers
}

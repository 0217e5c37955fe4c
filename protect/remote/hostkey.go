package remote

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"protect/protect/text"
)

// trust verifies one server's host key. No setting turns that off.
type trust struct {
	target
	bareName string // the host, or its HostKeyAlias
	name     string // as known_hosts spells it, with the port
	file     string // where a missing key belongs, if anywhere

	known             []knownHost // every line
	keys, authorities []knownHost // the lines for this server
	keysLackPort      bool
}

func (d *dialer) trust(t target) (trust, error) {
	tr := trust{target: t, bareName: t.host, name: knownhosts.Normalize(t.address())}
	if alias := strings.ToLower(t.get("hostkeyalias")); alias != "" {
		tr.bareName = alias
		tr.name = alias
	}
	own, ownErr := d.ownKnownHosts(t)
	global, globalErr := t.files("globalknownhostsfile", "/etc/ssh/ssh_known_hosts", "/etc/ssh/ssh_known_hosts2")
	if err := cmp.Or(ownErr, globalErr); err != nil {
		return trust{}, err
	}
	if len(own) > 0 {
		tr.file = own[0]
	}
	for _, file := range slices.Concat(own, global) {
		known, err := d.hostKeys.get(file, func() ([]knownHost, error) { return readKnownHosts(file) })
		if err != nil {
			return trust{}, err
		}
		for _, entry := range known {
			// Beside known_hosts in [ssh], the system's files can only take trust away.
			if d.KnownHosts == "" || file == d.KnownHosts || entry.marker == markRevoked {
				tr.known = append(tr.known, entry)
			}
		}
	}
	tr.keys, tr.authorities = tr.lookUp(tr.name)
	if tr.name != tr.bareName { // as in ssh, lines without the port count when there is none with it
		keys, authorities := tr.lookUp(tr.bareName)
		tr.keysLackPort = tr.keys == nil
		if tr.keysLackPort {
			tr.keys = keys
		}
		if tr.authorities == nil {
			tr.authorities = authorities
		}
	}
	return tr, nil
}

func (d *dialer) ownKnownHosts(t target) ([]string, error) {
	if d.KnownHosts != "" {
		return []string{d.KnownHosts}, nil
	}
	usual := []string{"~/.ssh/known_hosts", "~/.ssh/known_hosts2"}
	files, err := t.files("userknownhostsfile", usual...)
	if len(files) == 0 && t.is("stricthostkeychecking", "no", "false", "off", "accept-new") {
		// ssh would take any key, so the file was not dropped in order to trust less.
		return []string{expandHome(usual[0]), expandHome(usual[1])}, err
	}
	return files, err
}

func (t trust) lookUp(name string) (keys, authorities []knownHost) {
	for _, entry := range t.known {
		switch {
		case !entry.isFor(name):
		case entry.marker == "":
			keys = append(keys, entry)
		case entry.marker == markAuthority:
			authorities = append(authorities, entry)
		}
	}
	return keys, authorities
}

func holds(entries []knownHost, key ssh.PublicKey) bool {
	return slices.ContainsFunc(entries, func(entry knownHost) bool { return sameKey(plainKey(entry.key), key) })
}

// algorithms asks first for the kinds of key on file: a server's other keys would look changed.
// As in ssh, a certificate goes before its plain key, so that a revoked one is seen.
func (t trust) algorithms() ([]string, error) {
	var onFile []string
	for _, entry := range t.keys {
		onFile = append(onFile, signatures(entry.key.Type())...)
	}
	certified := slices.Clone(onFile)
	if t.authorities != nil {
		certified = append(certified, hostKeyAlgorithms...)
	}
	for i, algorithm := range certified {
		certified[i] = asCertificate(algorithm)
	}
	return t.allowed("HostKeyAlgorithms", slices.Concat(certified, onFile, hostKeyAlgorithms))
}

func (t trust) verify(ctx context.Context, peer net.Addr, offered ssh.PublicKey) error {
	key := plainKey(offered)
	seen := key.Type() + " " + ssh.FingerprintSHA256(key)
	if err := cmp.Or(t.checkSize(key), t.checkRevoked(ctx, offered)); err != nil {
		return fmt.Errorf("its host key (%s) is refused: %w", seen, err)
	}
	var certErr error
	if cert, isCert := offered.(*ssh.Certificate); isCert && holds(t.authorities, cert.SignatureKey) {
		certErr = t.checkCertificate(cert)
		if certErr == nil {
			return nil
		}
	}
	allowed := func(algorithm string) bool { return t.allows("HostKeyAlgorithms", algorithm) }
	plainAllowed := slices.ContainsFunc(signatures(key.Type()), allowed)
	switch {
	case plainAllowed && holds(t.keys, key):
		return t.checkAddress(peer, key)
	case certErr != nil:
		return fmt.Errorf("its host certificate (%s) is refused: %w", seen, foreign(certErr))
	case !plainAllowed:
		return fmt.Errorf("HostKeyAlgorithms in the ssh config demands a certificate, "+
			"and no known authority signed its host key (%s)", seen)
	case t.file == "":
		return text.Hint(fmt.Errorf("its host key (%s) is not known, and the ssh config gives it no UserKnownHostsFile", seen),
			"set known_hosts in [ssh]")
	case t.keys == nil || t.keysLackPort:
		return text.Hint(fmt.Errorf("its host key (%s) is not in %s", seen, t.file),
			"if that is the server's fingerprint, run: %s", t.addCommand(key))
	}
	return text.Hint(fmt.Errorf("its host key has changed: %s is not the one at %s", seen, t.keys[0].place()),
		"someone may be posing as the server; if it was reinstalled and that is its fingerprint, run: %s && %s",
		removeCommand(t.keys[0], t.name), t.addCommand(key))
}

func (t trust) checkCertificate(cert *ssh.Certificate) error {
	if cert.CertType != ssh.HostCert {
		return fmt.Errorf("it has the type %d, which is not for hosts", cert.CertType)
	}
	if !t.allows("CASignatureAlgorithms", cert.Signature.Format) {
		return fmt.Errorf("CASignatureAlgorithms in the ssh config does not allow %s", cert.Signature.Format)
	}
	return new(ssh.CertChecker).CheckCert(t.bareName, cert)
}

// checkAddress applies CheckHostIP, which ssh leaves out on loopback and behind a jump host.
func (t trust) checkAddress(peer net.Addr, key ssh.PublicKey) error {
	address, isTCP := peer.(*net.TCPAddr)
	if !t.isOn("checkhostip") || !isTCP || !address.IP.IsGlobalUnicast() {
		return nil
	}
	name := knownhosts.Normalize(address.String())
	onFile, _ := t.lookUp(name)
	if onFile == nil || holds(onFile, key) {
		return nil
	}
	return text.Hint(fmt.Errorf("CheckHostIP is on, and %s has another host key for its address %s", onFile[0].place(), name),
		"if the address has moved to this server, run: %s", removeCommand(onFile[0], name))
}

// addCommand holds the very key whose fingerprint is shown, and needs no route to the server.
func (t trust) addCommand(key ssh.PublicKey) string {
	line := t.name + " " + strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
	add := fmt.Sprintf(`printf '\n%%s\n' %s >> %s`, shellescape.Quote(line), shellescape.Quote(t.file))
	if _, err := os.Stat(filepath.Dir(t.file)); err != nil {
		return "mkdir -p -m 700 " + shellescape.Quote(filepath.Dir(t.file)) + " && " + add
	}
	return add
}

func removeCommand(old knownHost, name string) string {
	return shellescape.QuoteCommand([]string{"ssh-keygen", "-f", old.file, "-R", name})
}

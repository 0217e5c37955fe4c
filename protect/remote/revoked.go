package remote

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/crypto/ssh"

	"protect/protect/text"
)

// krlMagic starts a key revocation list, which ssh-keygen -k writes.
const krlMagic = "SSHKRL\n\x00"

// checkRevoked looks for a host key, and the authority that signed it, in the @revoked lines
// and in RevokedHostKeys. As in ssh, a list that cannot be read refuses every key.
func (t trust) checkRevoked(ctx context.Context, offered ssh.PublicKey) error {
	files, err := t.files("revokedhostkeys")
	if err != nil {
		return err
	}
	var revoked []knownHost
	for _, entry := range t.known {
		if entry.marker == markRevoked {
			revoked = append(revoked, entry)
		}
	}
	for _, file := range files {
		if isKRL(file) {
			err = checkKRL(ctx, file, offered)
		} else {
			revoked, err = appendRevoked(revoked, file)
		}
		if err != nil {
			return err
		}
	}
	cert, isCert := offered.(*ssh.Certificate)
	for _, entry := range revoked {
		key := plainKey(entry.key)
		if sameKey(key, plainKey(offered)) || isCert && sameKey(key, cert.SignatureKey) {
			return fmt.Errorf("it is revoked at %s", entry.place())
		}
	}
	return nil
}

func appendRevoked(revoked []knownHost, file string) ([]knownHost, error) {
	written, err := readText(file)
	if err != nil {
		return nil, fmt.Errorf("cannot read RevokedHostKeys: %w", err)
	}
	for i, line := range strings.Split(written, "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		entry := knownHost{file: file, line: i + 1}
		entry.key, err = parseKey(line)
		if err != nil {
			return nil, fmt.Errorf("cannot read RevokedHostKeys: %s is not a public key", entry.place())
		}
		revoked = append(revoked, entry)
	}
	return revoked, nil
}

func isKRL(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, int64(len(krlMagic))))
	return string(start) == krlMagic
}

// checkKRL asks ssh-keygen, because the format is OpenSSH's own and still grows.
func checkKRL(ctx context.Context, file string, offered ssh.PublicKey) error {
	query := exec.CommandContext(ctx, "ssh-keygen", "-Q", "-f", file, "/dev/stdin")
	query.Stdin = bytes.NewReader(ssh.MarshalAuthorizedKey(offered))
	said, err := query.CombinedOutput()
	switch {
	case err == nil:
		return nil
	case bytes.Contains(said, []byte("REVOKED")):
		return fmt.Errorf("it is revoked in %s", file)
	}
	return fmt.Errorf("cannot read RevokedHostKeys %s with ssh-keygen: %w %s", file, err, text.Printable(string(bytes.TrimSpace(said))))
}

package remote

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"golang.org/x/crypto/ssh"
)

const (
	markAuthority = "@cert-authority"
	markRevoked   = "@revoked"
)

// knownHost is one line of a known_hosts file. The Go library for these files differs from ssh:
// it heeds letter case, lets no * match a port, and takes an authority's key for a host's own.
type knownHost struct {
	marker string
	hosts  string // patterns, or one hashed name
	key    ssh.PublicKey
	file   string
	line   int
}

func (k knownHost) place() string { return fmt.Sprintf("%s:%d", k.file, k.line) }

// readKnownHosts skips a missing file, and lines that it cannot read, as ssh does.
func readKnownHosts(file string) (known []knownHost, err error) {
	written, err := readText(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the known hosts: %w", err)
	}
	for i, line := range strings.Split(written, "\n") {
		entry := knownHost{file: file, line: i + 1}
		fields := strings.Fields(line)
		if len(fields) > 0 && strings.HasPrefix(fields[0], "@") {
			entry.marker = fields[0]
			fields = fields[1:]
		}
		if len(fields) < 3 || strings.HasPrefix(fields[0], "#") {
			continue
		}
		entry.hosts = fields[0]
		entry.key, err = parseKey(fields[1] + " " + fields[2])
		if err == nil {
			known = append(known, entry)
		}
	}
	return known, nil
}

func parseKey(line string) (ssh.PublicKey, error) {
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
	return key, err
}

// isFor compares the line with host or [host]:port.
func (k knownHost) isFor(name string) bool {
	hashed, isHashed := strings.CutPrefix(k.hosts, "|1|")
	if !isHashed {
		return matchAny(strings.Split(strings.ToLower(k.hosts), ","), name)
	}
	encodedSalt, want, _ := strings.Cut(hashed, "|")
	salt, err := base64.StdEncoding.DecodeString(encodedSalt)
	hash := hmac.New(sha1.New, salt)
	hash.Write([]byte(name))
	return err == nil && base64.StdEncoding.EncodeToString(hash.Sum(nil)) == want
}

package lab

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// SSHD is a real OpenSSH server that lets the current user in with a key of its own.
type SSHD struct {
	Port       int
	User       string
	Key        string // the private key; its public half is Key + ".pub"
	KnownHosts string // lists the server's ed25519 key only; it also has an ECDSA key
	Home       string // HOME in sessions
	Dir        string // holds authorized_keys, host_ed25519, host_ecdsa and sshd.log
}

// SSHDOptions change a server from the defaults.
type SSHDOptions struct {
	Addresses []string // on loopback; default 127.0.0.1
	Conf      []string // lines for sshd_config, which beat the defaults
	Env       []string // for the daemon
	Shell     string   // SHELL in sessions; default /bin/bash
}

// StartSSHD starts a server on one port of each loopback address, by default 127.0.0.1.
func StartSSHD(tb testing.TB, addresses ...string) *SSHD {
	tb.Helper()
	return StartSSHDWith(tb, SSHDOptions{Addresses: addresses})
}

// StartSSHDWith is StartSSHD with options.
func StartSSHDWith(tb testing.TB, options SSHDOptions) *SSHD {
	tb.Helper()
	sshd := Need(tb, "sshd", "openssh-server")
	me, err := user.Current()
	Must(tb, err)
	if os.Geteuid() == 0 {
		// Root's sshd needs this folder, which is missing until the service has run.
		Must(tb, os.MkdirAll("/run/sshd", 0o755))
	}
	if len(options.Addresses) == 0 {
		options.Addresses = []string{"127.0.0.1"}
	}
	if options.Shell == "" {
		options.Shell = "/bin/bash"
	}
	s := &SSHD{Port: Port(tb), User: me.Username, Home: tb.TempDir(), Dir: tb.TempDir()}
	s.Key = filepath.Join(s.Dir, "key")
	Write(tb, filepath.Join(s.Dir, "authorized_keys"), Keygen(tb, s.Key, "ed25519", ""), 0o600)
	Keygen(tb, filepath.Join(s.Dir, "host_ecdsa"), "ecdsa", "")
	hostKey, known := Keygen(tb, filepath.Join(s.Dir, "host_ed25519"), "ed25519", ""), ""
	for _, address := range options.Addresses {
		known += fmt.Sprintf("[%s]:%d %s", address, s.Port, hostKey)
	}
	s.KnownHosts = Write(tb, filepath.Join(s.Dir, "known_hosts"), known, 0o600)

	// One sshd listens on at most 16 sockets.
	for addresses := range slices.Chunk(options.Addresses, 16) {
		conf := Write(tb, filepath.Join(s.Dir, "sshd_config."+addresses[0]), s.config(options, addresses), 0o600)
		Daemon(tb, filepath.Join(s.Dir, "sshd.log"), options.Env, sshd, "-D", "-e", "-f", conf)
		for _, address := range addresses {
			Eventually(tb, time.Minute, "sshd to listen", func() bool { return Listening(s.Server(address)) })
		}
	}
	return s
}

// Server returns how a rule names the server at one of its addresses.
func (s *SSHD) Server(address string) string {
	return net.JoinHostPort(address, strconv.Itoa(s.Port))
}

func (s *SSHD) config(options SSHDOptions, addresses []string) string {
	lines := append(slices.Clone(options.Conf),
		fmt.Sprintf("HostKey %q", filepath.Join(s.Dir, "host_ecdsa")),
		fmt.Sprintf("HostKey %q", filepath.Join(s.Dir, "host_ed25519")),
		fmt.Sprintf("AuthorizedKeysFile %q", filepath.Join(s.Dir, "authorized_keys")),
		fmt.Sprintf("SetEnv %q %q", "HOME="+s.Home, "SHELL="+options.Shell),
		"PidFile none", "StrictModes no", "UsePAM no", "PermitUserRC no", "PermitRootLogin yes",
		"PasswordAuthentication no", "KbdInteractiveAuthentication no", "MaxStartups 100")
	for _, address := range addresses {
		lines = append(lines, "ListenAddress "+s.Server(address))
	}
	return strings.Join(lines, "\n") + "\n"
}

// Keygen makes an SSH key pair at path and returns the public key's line.
func Keygen(tb testing.TB, path, kind, passphrase string) string {
	tb.Helper()
	Must(tb, os.MkdirAll(filepath.Dir(path), 0o700))
	keygen := exec.Command(Need(tb, "ssh-keygen", "openssh-client"), "-q", "-t", kind, "-N", passphrase, "-C", "", "-f", path)
	if out, err := keygen.CombinedOutput(); err != nil {
		tb.Fatalf("ssh-keygen: %v\n%s", err, out)
	}
	public, err := os.ReadFile(path + ".pub")
	Must(tb, err)
	return string(public)
}

package standin

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// SSH is a small SSH server on loopback. It lets in any user who has its key, and really
// runs their commands.
type SSH struct {
	Addr       string // host:port
	Key        string // the private key's file
	KnownHosts string

	dir  string
	stop context.CancelFunc
}

// StartSSH starts a server whose commands run with sh in dir, which is also their HOME.
func StartSSH(dir string) (*SSH, error) {
	s := &SSH{Key: filepath.Join(dir, "ssh_key"), KnownHosts: filepath.Join(dir, "known_hosts"), dir: dir}
	host, _, hostErr := newKey()
	client, private, clientErr := newKey()
	if err := errors.Join(hostErr, clientErr); err != nil {
		return nil, err
	}
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if !bytes.Equal(key.Marshal(), client.PublicKey().Marshal()) {
			return nil, errors.New("unknown key")
		}
		return &ssh.Permissions{}, nil
	}}
	config.AddHostKey(host)

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s.Addr = listener.Addr().String()
	known := knownhosts.Line([]string{s.Addr}, host.PublicKey()) + "\n"
	if err := errors.Join(os.WriteFile(s.Key, private, 0o600), os.WriteFile(s.KnownHosts, []byte(known), 0o600)); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	ctx, cancel := context.WithCancel(context.Background())
	s.stop = func() { cancel(); _ = listener.Close() }
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go s.serve(ctx, conn, config)
		}
	}()
	return s, nil
}

// Close stops the server and drops its connections. What they started goes on.
func (s *SSH) Close() { s.stop() }

func newKey() (ssh.Signer, []byte, error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, nil, err
	}
	block, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		return nil, nil, err
	}
	signer, err := ssh.NewSignerFromKey(key)
	return signer, pem.EncodeToMemory(block), err
}

func (s *SSH) serve(ctx context.Context, conn net.Conn, config *ssh.ServerConfig) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	_, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for offer := range channels {
		if offer.ChannelType() != "session" {
			_ = offer.Reject(ssh.UnknownChannelType, "sessions only")
		} else if channel, requests, err := offer.Accept(); err == nil {
			go s.session(channel, requests)
		}
	}
}

func (s *SSH) session(channel ssh.Channel, requests <-chan *ssh.Request) {
	for request := range requests {
		var payload struct{ Command string }
		ok := request.Type == "exec" && ssh.Unmarshal(request.Payload, &payload) == nil
		_ = request.Reply(ok, nil)
		if ok {
			go s.run(channel, payload.Command)
		}
	}
}

func (s *SSH) run(channel ssh.Channel, command string) {
	defer channel.Close()
	cmd := exec.Command("sh", "-c", command)
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.dir, channel, channel.Stderr()
	cmd.Env = []string{"HOME=" + s.dir, "SHELL=/bin/sh", "PATH=" + os.Getenv("PATH")}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(stdin, channel)
		_ = stdin.Close()
	}()
	_ = cmd.Run() // the exit status tells the client
	_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{uint32(cmd.ProcessState.ExitCode())}))
}

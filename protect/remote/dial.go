package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"

	"protect/protect/cred"
	"protect/protect/text"
)

const maxJumps = 8

// dialer holds what the connections of one call share. Nothing is read until it is needed.
type dialer struct {
	Config
	sshConfig func() ([]directive, error)
	password  func() (cred.Secret, error)
	keys      memo[ssh.Signer]
	hostKeys  memo[[]knownHost]
	jumpHosts memo[*ssh.Client] // shared, as sshd drops logins beyond ten at a time
}

func newDialer(config Config) *dialer {
	return &dialer{
		Config:    config,
		sshConfig: sync.OnceValues(func() ([]directive, error) { return readSSHConfig(config.ConfigFile) }),
		password:  sync.OnceValues(config.Password.Read),
	}
}

// memo makes each value once, however many servers ask for it at the same time.
type memo[T any] struct{ made sync.Map }

func (m *memo[T]) get(key string, build func() (T, error)) (T, error) {
	once, _ := m.made.LoadOrStore(key, sync.OnceValues(build))
	return once.(func() (T, error))()
}

// login returns a shell that is ready for jobs. Its connection lasts until ctx ends.
func (d *dialer) login(ctx context.Context, server string) (*shell, error) {
	limit, cancel := context.WithTimeoutCause(ctx, d.Timeout, fmt.Errorf("no answer within %s", text.Duration(d.Timeout)))
	defer cancel()
	sh, err := d.open(ctx, limit, server)
	if err == nil {
		if err = sh.ready(limit); err == nil {
			return sh, nil
		}
		sh.close()
	}
	return nil, fmt.Errorf("%w to %s: %w", ErrUnreachable, text.Printable(server), err)
}

// open gives up when limit ends, whatever the server, DNS or an agent is stuck in.
func (d *dialer) open(ctx, limit context.Context, server string) (*shell, error) {
	if limit.Err() != nil {
		return nil, whyEnded(limit)
	} else if server == Local {
		return localShell(d.Config)
	}
	var sh *shell
	opened := make(chan error)
	go func() {
		client, err := d.connect(ctx, server, d.User, nil, 0)
		if err == nil {
			sh, err = d.session(client)
		}
		select {
		case opened <- err:
		case <-limit.Done():
			if err == nil {
				sh.close()
			}
		}
	}()
	select {
	case err := <-opened:
		return sh, err
	case <-limit.Done():
		return nil, whyEnded(limit)
	}
}

func (d *dialer) session(client *ssh.Client) (*shell, error) {
	session, err := client.NewSession()
	if err != nil {
		return nil, foreign(err)
	}
	output, writer := io.Pipe()
	session.Stdout, session.Stderr = writer, writer
	stdin, err := session.StdinPipe()
	if err == nil {
		err = session.Start("exec /bin/sh -c '" + loginText + "'")
	}
	if err != nil {
		return nil, foreign(err)
	}
	go func() {
		_ = session.Wait() // jobs report their own status
		_ = writer.Close()
	}()
	return newShell(stdin, output, d.Timeout, func() {
		_ = output.Close()
		go client.Close() // through a stuck jump host, even this blocks
	}), nil
}

// connect logs in to server through the jump hosts in via, or else those of the ssh config.
func (d *dialer) connect(ctx context.Context, server, user string, via []string, depth int) (*ssh.Client, error) {
	t, err := d.resolve(server, user)
	if err == nil {
		err = t.checkSupported()
	}
	if err == nil && len(via) == 0 {
		via, err = t.jumps()
	}
	if err != nil {
		return nil, err
	}
	conn, err := d.dial(ctx, t, via, depth)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	return d.handshake(ctx, conn, t)
}

func (d *dialer) dial(ctx context.Context, t target, via []string, depth int) (net.Conn, error) {
	if len(via) == 0 {
		return new(net.Dialer).DialContext(ctx, "tcp", t.address())
	} else if depth == maxJumps {
		return nil, errJumpLoop
	}
	last := len(via) - 1
	// With the depth in the key, a loop of jump hosts ends in an error and not a deadlock.
	jump, err := d.jumpHosts.get(fmt.Sprint(depth, via), func() (*ssh.Client, error) {
		return d.connect(ctx, via[last], "", via[:last], depth+1)
	})
	if errors.Is(err, errJumpLoop) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("jump host %s: %w", via[last], err)
	}
	conn, err := jump.DialContext(ctx, "tcp", t.address())
	if err != nil {
		return nil, fmt.Errorf("jump host %s cannot reach it: %w", via[last], foreign(err))
	}
	return conn, nil
}

var errJumpLoop = text.Hint(errors.New("the ProxyJump lines of the ssh config form a loop"),
	"give the jump host itself ProxyJump none")

// hostKeyError carries a refusal through the handshake unchanged.
type hostKeyError struct{ error }

func (d *dialer) handshake(ctx context.Context, conn net.Conn, t target) (*ssh.Client, error) {
	trust, err := d.trust(t)
	if err != nil {
		return nil, err
	}
	transport, err := t.transport()
	if err != nil {
		return nil, err
	}
	hostKeyAlgorithms, err := trust.algorithms()
	if err != nil {
		return nil, err
	}
	offer, err := d.offer(ctx, t)
	if err != nil {
		return nil, err
	}
	c, channels, requests, err := ssh.NewClientConn(conn, t.address(), &ssh.ClientConfig{
		Config: transport, User: t.user, Auth: offer.methods, HostKeyAlgorithms: hostKeyAlgorithms,
		HostKeyCallback: func(_ string, peer net.Addr, key ssh.PublicKey) error {
			if err := trust.verify(ctx, peer, key); err != nil {
				return hostKeyError{err}
			}
			return nil
		},
	})
	var refused hostKeyError
	switch {
	case err == nil:
		return ssh.NewClient(c, channels, requests), nil
	case errors.As(err, &refused):
		return nil, refused.error
	case strings.Contains(err.Error(), "unable to authenticate"), strings.Contains(err.Error(), "authentication failures"):
		return nil, offer.refusal(t.user)
	}
	secret, _ := d.password()
	return nil, foreign(errors.New(secret.Redact(err.Error())))
}

// foreign makes an error that may quote a server safe to print.
func foreign(err error) error {
	if errors.Is(err, io.EOF) {
		return errLost
	}
	return errors.New(text.Shorten(text.Printable(strings.TrimPrefix(err.Error(), "ssh: ")), 500))
}

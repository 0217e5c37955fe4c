package station

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"protect/protect/rules"
	"protect/protect/text"
)

// stopGrace is how long a stop waits for the broker's last answers.
const stopGrace = 3 * time.Second

// On a slow link with long queues, one lost packet can hold up both ends for longer than the
// timeout. So the connection after a broken transfer bears this many times the silence.
const patientFactor = 6

var (
	errBlocked = errors.New("the broker has an alarm and takes no messages")
	errStopped = errors.New("stopped before the broker answered")
)

// link is a connection with one channel. The library's calls can block whatever their
// context says, so every time limit works by cutting the socket.
type link struct {
	*amqp.Channel
	conn    *amqp.Connection
	alive   context.Context
	cut     context.CancelCauseFunc
	closed  chan *amqp.Error
	patient bool
}

// dial connects and runs setup, within the timeout. The link outlives ctx by stopGrace.
func dial(ctx context.Context, s *rules.Sender, patient bool, setup func(*link) error) (*link, error) {
	l := &link{patient: patient}
	l.alive, l.cut = context.WithCancelCause(context.Background())
	forget := context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, func() { l.cut(errStopped) }) })
	context.AfterFunc(l.alive, func() { forget() })
	limit := time.AfterFunc(s.Timeout, func() { l.cut(fmt.Errorf("no answer in %s", text.Duration(s.Timeout))) })
	defer limit.Stop()
	err := l.open(s)
	if err == nil {
		err = setup(l)
	}
	if err != nil {
		err = explain(s, cmp.Or(context.Cause(l.alive), err))
		l.close()
		return nil, fmt.Errorf("cannot use %s: %w", s.URL, err)
	}
	return l, nil
}

func (l *link) open(s *rules.Sender) error {
	password, err := s.Login.Password.Read()
	if err != nil {
		return err
	}
	heartbeat := max(2*time.Second, s.Timeout/2)
	if l.patient {
		heartbeat *= patientFactor
	}
	config := amqp.Config{
		SASL:  []amqp.Authentication{&amqp.PlainAuth{Username: s.Login.User, Password: password.Reveal()}},
		Vhost: s.Vhost, Heartbeat: heartbeat, Properties: amqp.Table{"product": "protect", "connection_name": "protect " + s.Name},
		Dial: func(network, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(l.alive, network, address)
			if err != nil {
				return nil, err
			}
			context.AfterFunc(l.alive, func() { _ = conn.Close() })
			return newSocket(conn, 2*heartbeat), nil
		},
	}
	if config.TLSClientConfig, err = s.Login.TLS(); err != nil {
		return err
	}
	conn, err := amqp.DialConfig(s.URL, config)
	if err != nil {
		return err
	}
	l.conn = conn
	go l.watchAlarms(conn.NotifyBlocked(make(chan amqp.Blocking, 1)), s.Timeout)
	if l.Channel, err = conn.Channel(); err == nil {
		l.closed = l.NotifyClose(make(chan *amqp.Error, 1))
	}
	return err
}

// watchAlarms gives up on a broker that stays blocked.
func (l *link) watchAlarms(alarms <-chan amqp.Blocking, timeout time.Duration) {
	var limit <-chan time.Time
	for reason := ""; ; {
		select {
		case alarm, open := <-alarms:
			if !open {
				return
			}
			if limit, reason = nil, alarm.Reason; alarm.Active {
				limit = time.After(timeout)
			}
		case <-limit:
			l.cut(fmt.Errorf("%w: %s", errBlocked, reason))
		}
	}
}

// roundTrip returns when the broker has read all that was written before, or the link is dead.
func (l *link) roundTrip() {
	if channel, err := l.conn.Channel(); err == nil {
		_ = channel.Close()
	}
}

// why returns what broke the link.
func (l *link) why() error {
	select {
	case err := <-l.closed:
		if err != nil && l.alive.Err() == nil {
			return err
		}
	case <-time.After(time.Second):
	}
	return cmp.Or[error](context.Cause(l.alive), amqp.ErrClosed)
}

func (l *link) close() {
	limit := time.AfterFunc(stopGrace, func() { l.cut(amqp.ErrClosed) })
	if l.conn != nil {
		_ = l.conn.Close()
	}
	limit.Reset(0)
}

// explain puts the library's errors into an operator's words.
func explain(s *rules.Sender, err error) error {
	var broker *amqp.Error
	var network *net.OpError
	switch {
	case errors.Is(err, amqp.ErrCredentials):
		return text.Hint(fmt.Errorf("the broker refused the user %q or its password", s.Login.User), "check user and password; guest works only on the broker's own machine")
	case errors.Is(err, amqp.ErrVhost):
		return fmt.Errorf("there is no vhost %q, or the user %q has no access to it", s.Vhost, s.Login.User)
	case errors.As(err, &broker) && broker.Server:
		return fmt.Errorf("the broker said: %s", broker.Reason)
	case errors.As(err, &broker):
		return errors.New("the connection broke or went silent, or the port is not AMQP")
	case errors.As(err, &network):
		return network.Err // without the local port, so that one fault has one text
	}
	return err
}

// longestRedial is the longest that a link can be back without being used.
const longestRedial = 10 * time.Second

// backoff spaces out tries: 1 s after the first failure, and then twice as long each time.
type backoff struct {
	wait  time.Duration
	until time.Time
}

func (b *backoff) failed(longest time.Duration) {
	b.wait = min(max(time.Second, 2*b.wait), longest)
	b.until = time.Now().Add(b.wait)
}

func (b *backoff) due() bool { return !time.Now().Before(b.until) }

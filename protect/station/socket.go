package station

import (
	"bufio"
	"net"
	"sync"
	"time"
)

// The library writes each message by itself. Gathered, a backlog costs the broker up to half less.
const (
	gatherFor   = 2 * time.Millisecond
	gatherBytes = 256 << 10
)

// socket gathers writes, and closes when the broker falls silent, which releases a blocked write.
// It keeps its own deadline, because the library stops renewing one while a slow write holds
// the connection.
type socket struct {
	net.Conn
	silence time.Duration

	lock     sync.Mutex
	gathered *bufio.Writer
}

func newSocket(conn net.Conn, silence time.Duration) *socket {
	return &socket{Conn: conn, silence: silence, gathered: bufio.NewWriterSize(conn, gatherBytes)}
}

func (*socket) SetReadDeadline(time.Time) error { return nil }

func (s *socket) Read(p []byte) (int, error) {
	_ = s.Conn.SetReadDeadline(time.Now().Add(s.silence))
	n, err := s.Conn.Read(p)
	if err != nil {
		_ = s.Close()
	}
	return n, err
}

func (s *socket) Write(p []byte) (int, error) {
	s.lock.Lock()
	defer s.lock.Unlock()
	if s.gathered.Buffered() == 0 { // else a flush is on its way
		time.AfterFunc(gatherFor, s.flush)
	}
	return s.gathered.Write(p)
}

func (s *socket) flush() {
	s.lock.Lock()
	defer s.lock.Unlock()
	_ = s.gathered.Flush() // Read meets the same fault, after the broker's last words
}

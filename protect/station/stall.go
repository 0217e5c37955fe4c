package station

import (
	"context"
	"errors"
	"time"
)

// slowestNet is in bytes a second. Below it a transfer does not count as moving.
const slowestNet = 100

// expectAnswer sets the limit for the oldest flight. It is only for a broker that is alive and
// says nothing: heartbeats find a dead connection sooner, and an alarm has a shorter limit.
func (s *sender) expectAnswer() {
	s.stopWaiting()
	if len(s.flights) == 0 {
		return
	}
	l, oldest, timeout := s.link, s.flights[0], s.Timeout
	waiting, stop := context.WithCancel(l.alive)
	s.stopWaiting = stop
	go func() {
		if !lasts(waiting, timeout/2, nil) {
			return
		}
		// On a slow link the message may still be on its way, so the limit starts when it is there.
		arrived := make(chan struct{})
		go func() {
			<-oldest.written
			l.roundTrip()
			close(arrived)
		}()
		lasts(waiting, time.Duration(oldest.bytes/slowestNet)*time.Second, arrived)
		if lasts(waiting, timeout, nil) {
			l.cut(errors.New("the broker did not confirm in time"))
		}
	}()
}

// lasts reports whether a wait passes before ctx ends and before until is closed.
func lasts(ctx context.Context, wait time.Duration, until <-chan struct{}) bool {
	select {
	case <-time.After(wait):
		return true
	case <-ctx.Done():
	case <-until:
	}
	return false
}

package station

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"protect/protect/text"
)

const (
	maxFlights = 256
	maxBytes   = 2 * text.MiB // in flight; a larger message travels alone
	maxBreaks  = 3            // in a row, before the broker counts as down
)

// flight is a message that the broker has not answered yet.
type flight struct {
	*file
	key      string
	bytes    int
	confirm  *amqp.DeferredConfirmation // nil if it could not be written
	returned bool
	written  chan struct{} // closed when the socket has all of it
}

// window is the connection and what is in flight on it.
type window struct {
	link        *link
	returns     chan amqp.Return
	stopWaiting context.CancelFunc // for the oldest flight's answer
	flights     []*flight
	bytes       int
	proven      bool // this connection has had an answer; until then one message goes at a time
	breaks      int
	redial      backoff

	cutOff      bool // a transfer broke, and none has been confirmed since
	unreachable bool // the last try did not even connect
}

func (s *sender) offline() bool {
	return s.link == nil && (!s.redial.due() || !s.Watch && s.redial.wait > 0 || s.ctx.Err() != nil)
}

func (s *sender) inFlight(at spot) bool {
	return slices.ContainsFunc(s.flights, func(f *flight) bool { return f.spot == at })
}

func (s *sender) connect() bool {
	if s.link != nil || s.offline() {
		return s.link != nil
	}
	l, err := dial(s.ctx, s.Sender, s.cutOff, func(l *link) error { return l.Confirm(false) })
	if err != nil {
		s.goOffline(err)
		s.unreachable = true
		return false
	}
	if s.unreachable {
		s.unreachable, s.redial = false, backoff{}
		s.recovered()
		s.setOutage("")
	}
	s.link, s.proven, s.returns = l, false, l.NotifyReturn(make(chan amqp.Return, maxFlights))
	s.stopWaiting = func() {}
	return true
}

func (s *sender) goOffline(err error) {
	s.fail("", err)
	s.setOutage(err.Error())
	s.redial.failed(longestRedial)
	s.breaks = 0
}

func (s *sender) setOutage(why string) {
	s.line.unsaved = s.line.unsaved || s.line.Outage != why
	s.line.Outage = why
}

// stampLanding gives a file its time of landing. The receiver orders versions by it, so it is
// after that of the version before, even if the clock was set back.
func (s *sender) stampLanding(f *file) {
	if w := s.line.find(f.stored); w != nil && f.in == sending {
		f.landed = time.UnixMilli(max(w.Landed.UnixMilli(), s.index.landed(f.name).UnixMilli()+1))
	}
}

// publish sends a file as soon as there is room. Without a broker the file just stays.
func (s *sender) publish(f *file) {
	if s.collect(); !s.connect() {
		return
	}
	s.stampLanding(f)
	key, message := encode(s.Sender, f, time.Now())
	if f.data = nil; len(key) > 255 {
		s.putAway(f, reject("its routing key is longer than AMQP's limit of 255 bytes"))
		return
	}
	for len(s.flights) > 0 && (!s.proven || len(s.flights) == maxFlights || s.bytes+len(message.Body) > maxBytes) {
		s.await()
	}
	if !s.connect() {
		return
	}
	next := &flight{file: f, key: key, bytes: len(message.Body), written: make(chan struct{})}
	s.flights, s.bytes = append(s.flights, next), s.bytes+next.bytes
	if len(s.flights) == 1 {
		s.expectAnswer()
	}
	var err error
	next.confirm, err = s.link.PublishWithDeferredConfirm(s.Exchange, key, true, false, message)
	close(next.written)
	if err != nil {
		s.broke()
	}
}

// answered is closed when the oldest flight has its answer, or never will.
func (s *sender) answered() <-chan struct{} {
	if len(s.flights) == 0 {
		return nil
	}
	return s.flights[0].confirm.Done()
}

func (s *sender) await() {
	<-s.answered()
	s.collect()
}

func (s *sender) drain() {
	for len(s.flights) > 0 {
		s.await()
	}
}

// collect acts on the answers that have come, without waiting.
func (s *sender) collect() {
	n := 0
	for n < len(s.flights) && isDone(s.flights[n].confirm.Done()) {
		n++
	}
	// A closing channel nacks everything, so ask only now whether these answers are real.
	if s.link != nil && s.link.IsClosed() {
		s.broke()
	} else if n > 0 {
		for _, f := range s.land(n) {
			s.refuse(f.file, errors.New("the broker refused it, as it does when a queue is full"))
		}
		s.proven = true
		s.expectAnswer()
	}
	s.flush()
}

func isDone(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// land takes the oldest n flights out of the window, and returns those that were not confirmed.
func (s *sender) land(n int) (unconfirmed []*flight) {
	var confirmed, sent []*flight
	for _, f := range s.flights[:n] {
		if s.bytes -= f.bytes; f.confirm != nil && f.confirm.Acked() {
			confirmed = append(confirmed, f)
		} else {
			unconfirmed = append(unconfirmed, f)
		}
	}
	for len(s.returns) > 0 { // a return comes before its confirm, so these have theirs by now
		returned := <-s.returns
		for _, f := range s.flights {
			f.returned = f.returned || f.id.String() == returned.MessageId
		}
	}
	s.flights = s.flights[n:]
	if len(confirmed) > 0 {
		if s.redial.wait > 0 {
			s.recovered()
		}
		s.breaks, s.redial = 0, backoff{}
		s.cutOff = false
		s.setOutage("")
	}
	for _, f := range confirmed {
		switch {
		case f.returned:
			s.refuse(f.file, text.Hint(fmt.Errorf("no queue is bound to the exchange %q for the routing key %q", s.Exchange, f.key), "add the binding on the broker, or correct the type's code"))
		case f.in == sendback:
			s.note(Resent, f.name, "as "+f.code)
		default:
			s.note(Sent, f.name, "as "+f.code)
			sent = append(sent, f)
		}
	}
	s.flush() // first, so that a crash leaves no file in sendback/ without its line
	for _, f := range sent {
		s.fileAsSent(f.file)
	}
	return unconfirmed
}

func (s *sender) fileAsSent(f *file) {
	s.line.LastSent = SentFile{f.name, s.now()}
	if err := s.index.setLatest(f.name, f.id, f.landed); err != nil {
		s.refuse(f, fmt.Errorf("cannot write the index: %w", err))
		if f.writer != writerGone { // it cannot be followed without the index
			return
		}
	}
	s.putAway(f, verdict{to: sendback})
}

var sizeRefusal = pattern(`message size \d+ is larger than .*max size (\d+)`)

// broke ends a connection that failed, and finds out whether a file or the broker is to blame.
func (s *sender) broke() {
	cause := s.link.why()
	wasPatient := s.link.patient
	s.stopWaiting()
	s.link.close()
	s.link = nil
	lost, err := s.land(len(s.flights)), explain(s.Sender, cause)

	var refusal *amqp.Error
	refused := errors.As(cause, &refusal) && refusal.Server && refusal.Recover
	tooLarge := sizeRefusal().FindStringSubmatch(cause.Error())
	s.cutOff = s.cutOff || len(lost) > 0 && !refused
	ofOneFile := tooLarge != nil || refused && strings.Contains(refusal.Reason, "topic")
	switch {
	case len(lost) == 0:
		return
	case errors.Is(cause, errBlocked), errors.Is(cause, errStopped), refused && !ofOneFile:
		s.goOffline(err)
		return
	case len(lost) == 1 && tooLarge != nil:
		limit, _ := strconv.Atoi(tooLarge[1])
		reason := fmt.Sprintf("as a message it has %d bytes, and the broker takes at most %d", lost[0].bytes, limit)
		s.putAway(lost[0].file, reject(reason))
		return
	case len(lost) == 1 && (ofOneFile || lost[0].bytes > maxBytes && wasPatient):
		s.refuse(lost[0].file, err)
		return
	}
	if s.breaks++; s.breaks == maxBreaks {
		s.goOffline(err)
	} else if len(lost) == 1 && s.breaks > 1 {
		s.refuse(lost[0].file, err)
	} else {
		for _, f := range lost { // each alone, so that a bad one takes no other with it
			s.take(f.spot)
			s.drain()
		}
	}
}

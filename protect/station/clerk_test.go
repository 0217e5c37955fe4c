//go:build unix

package station

import (
	"os"
	"testing"

	"protect/protect/testkit/lab"
)

func (w world) status(t *testing.T) {
	s := newStation(t, w.Rabbit)
	s.dropMany(2)
	got, err := s.Status(t.Context())
	lab.Must(t, err)
	equal(t, []any{got.Counts, got.Connected, got.Watcher}, []any{Counts{Waiting: 2}, true, false})
	equal(t, got.Files[1].File+": "+got.Files[1].Reason, named("000001.xml: it goes with the next protect send"))
	s.background(Job.Send)
	s.waitForSent(2)
	lab.Must(t, s.channel.ExchangeDelete("X", false, false))
	got, err = s.Status(t.Context())
	wantError(t, err, "no exchange 'X'")
	equal(t, []any{got.Counts, got.Connected, got.Watcher}, []any{Counts{Sent: 2}, false, true})
}

func (w world) editAndRetry(t *testing.T) {
	s := newStation(t, w.Rabbit)
	s.drop(named("A.txt"), "1")
	for range 2 {
		s.drop(named("B.xml"), "<b>")
		s.send()
	}
	lab.Write(t, s.dir+"/sendback/"+named("A.txt"), "1 and a remark", 0o644)
	stored := s.names(rejected)[1]
	equal(t, stored != untagged(stored), true)
	lab.Must(t, os.Rename(lab.Write(t, s.dir+"/error/"+stored, "<b/>", 0o644), s.Inbox+"/"+stored))
	s.send()
	equal(t, s.arrivals("Q"), []string{"A.txt 1", "B.xml <b/>"})
}

func (w world) resendExpired(t *testing.T) {
	s := newStation(t, w.Rabbit)
	s.drop(named("1_FRESH.txt"), "1")
	s.drop(named("2_FRESH.txt"), "2")
	s.drop(named("3_FRESH.txt"), "3")
	s.send()
	lab.Must(t, s.Resend(t.Context(), "*_1_FRESH*"))
	s.background(Job.Send)
	lab.Eventually(t, patience, "the watcher", s.HasWatcher)
	lab.Must(t, s.Resend(t.Context(), "*_2_FRESH*"))
	s.holds(Counts{Sent: 2, Expired: 1})
	equal(t, s.arrivals("Q"), []string{"1_FRESH.txt 1", "2_FRESH.txt 2"})
}

func (w world) passBesideWatcher(t *testing.T) {
	s := newStation(t, w.Rabbit)
	s.drop(named("0_OTHER.txt"), "1")
	s.background(Job.Send)
	s.waitForFailure("no queue is bound")
	wantError(t, s.Send(t.Context()), `for the routing key "B"; add the binding`)
	s.bind("other", "B", nil)
	s.send()
	s.holds(Counts{Sent: 1})
	s.nothingLost("other")
}

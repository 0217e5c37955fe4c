package station

import (
	"fmt"
	"time"

	"github.com/fsnotify/fsnotify"
)

// longestSweep is the longest wait before files that the broker refused are offered again.
const longestSweep = time.Minute

var always = func() chan struct{} { c := make(chan struct{}); close(c); return c }()

// watcher is a sender that keeps running.
type watcher struct {
	*sender
	events     *fsnotify.Watcher // nil if the system gives none
	nextReview time.Time
	sweeps     backoff
}

// watch sends until the context ends. Events only make it quick: they can be lost, and a
// network folder has none, so a scan every second is what finds every file.
func (s *sender) watch() {
	s.landed = newLandings()
	events, err := fsnotify.NewWatcher()
	if err != nil {
		s.fail("", fmt.Errorf("files may wait a second, as the inbox cannot be watched: %w", err))
	} else {
		defer events.Close()
		go s.landed.gather(events)
	}
	w := watcher{sender: s, events: events}
	w.scan()
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for s.ctx.Err() == nil {
		s.collect()
		var backlog <-chan struct{}
		scans := tick.C
		if len(s.queue) > 0 {
			backlog = always
			scans = nil
		}
		select { // at random, so that neither new files nor a backlog wait for the other
		case name := <-s.landed.names:
			s.take(s.landed.release(name))
		case <-backlog:
			s.step()
		case <-scans:
			w.scan()
		case <-s.answered():
		case <-s.ctx.Done():
		}
	}
}

func (w *watcher) scan() {
	if w.events != nil {
		_ = w.events.Add(w.Inbox) // again, in case the folder was replaced
	}
	if exists(askPath(w.Sender)) {
		w.answerPass()
	}
	start := time.Now()
	if start.After(w.nextReview) {
		w.review(start)
		w.pointOutSubfolders()
		w.nextReview = start.Add(min(500*time.Since(start), 5*time.Minute)) // so that it delays few files
	}
	if !w.connect() {
		w.sweeps = backoff{} // what waits goes as soon as the broker is back
	} else if w.sweeps.due() {
		w.sweep()
	}
	w.saveNotes()
	w.enqueueInbox()
}

func (w *watcher) sweep() {
	if w.refused {
		w.sweeps.failed(longestSweep)
	} else {
		w.sweeps = backoff{}
	}
	w.refused = false
	w.enqueueSending()
}

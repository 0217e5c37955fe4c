package station

import (
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
)

// maxLanded bounds the names held from events. The rest are found by the next scan.
const maxLanded = 10_000

// landings are the names that events have reported. Many writes to a file count as one.
type landings struct {
	names chan string
	mutex sync.Mutex
	held  map[string]bool
}

func (l *landings) gather(watcher *fsnotify.Watcher) {
	for {
		select {
		case <-watcher.Errors: // an overflow, which the next scan makes up for
		case event, open := <-watcher.Events:
			if !open {
				return
			}
			name := filepath.Base(event.Name)
			l.mutex.Lock()
			if event.Has(fsnotify.Create|fsnotify.Write) && !leftAlone(name) && !l.held[name] && len(l.held) < maxLanded {
				l.held[name] = true
				l.names <- name
			}
			l.mutex.Unlock()
		}
	}
}

func (l *landings) release(name string) spot {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	delete(l.held, name)
	return spot{inbox, name}
}

var always = func() chan struct{} { c := make(chan struct{}); close(c); return c }()

// watch sends until the context ends. Events only make it quick: they can be lost, and a
// network folder has none, so a scan every second is what finds every file.
func (s *sender) watch() {
	landed := &landings{names: make(chan string, maxLanded), held: map[string]bool{}}
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		s.fail("", fmt.Errorf("files may wait a second, as the inbox cannot be watched: %w", err))
	} else {
		defer watcher.Close()
		go landed.gather(watcher)
	}
	var nextReview time.Time
	var sweeps backoff
	scan := func() {
		if watcher != nil {
			_ = watcher.Add(s.Inbox) // again, in case the folder was replaced
		}
		if start := time.Now(); start.After(nextReview) {
			s.review(start)
			nextReview = start.Add(min(500*time.Since(start), 5*time.Minute)) // so that it delays few files
		}
		if s.connect() && sweeps.due() {
			if s.refused {
				sweeps.failed()
			} else {
				sweeps = backoff{}
			}
			s.refused = false
			s.enqueue(sending)
		}
		s.enqueue(inbox)
	}
	scan()
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for s.ctx.Err() == nil {
		var backlog <-chan struct{}
		scans := tick.C
		if s.collect(); len(s.queue) > 0 {
			backlog, scans = always, nil
		}
		select { // at random, so that neither new files nor a backlog wait for the other
		case name := <-landed.names:
			s.take(landed.release(name))
		case <-backlog:
			s.step()
		case <-scans:
			scan()
		case <-s.answered():
		case <-s.ctx.Done():
		}
	}
}

package station

import (
	"path/filepath"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
)

// maxLanded bounds the names held from events. The rest are found by the next scan.
const maxLanded = 10_000

// landings are the names in the inbox that are worth a look. Many writes to a file count as one.
type landings struct {
	names  chan string
	mutex  sync.Mutex
	held   map[string]bool
	timers map[string]*time.Timer
}

func newLandings() *landings {
	return &landings{names: make(chan string, maxLanded), held: map[string]bool{}, timers: map[string]*time.Timer{}}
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
			if event.Has(fsnotify.Create|fsnotify.Write) && !leftAlone(name) {
				l.add(name)
			}
		}
	}
}

func (l *landings) add(name string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.stopTimer(name)
	if !l.held[name] && len(l.held) < maxLanded {
		l.held[name] = true
		l.names <- name
	}
}

// addLater is for a file that is not complete yet. No portable event tells of its closing.
func (l *landings) addLater(name string, wait time.Duration) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.stopTimer(name)
	if len(l.timers) < maxLanded {
		l.timers[name] = time.AfterFunc(wait, func() { l.add(name) })
	}
}

func (l *landings) stopTimer(name string) {
	if timer := l.timers[name]; timer != nil {
		timer.Stop()
		delete(l.timers, name)
	}
}

func (l *landings) release(name string) spot {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	delete(l.held, name)
	return spot{inbox, name}
}

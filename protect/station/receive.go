package station

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"protect/protect/state"
	"protect/protect/text"
)

const prefetch = 16

type receiver struct {
	recorder
	queue, dir string
	index      index
	retry      backoff
}

// Receive writes the files in a queue into dir: those waiting now, or with Watch all that come
// until ctx ends. A message is acknowledged only once it is safely on disk.
func (job Job) Receive(ctx context.Context, queue, dir string) (err error) {
	r := &receiver{recorder: recorder{Job: job, failure: ReceiveFailed}, queue: queue, dir: dir}
	if err = state.MkdirAll(r.path(private)); err == nil {
		r.index, err = openIndex(r.path(private), os.O_RDWR)
	}
	if err != nil {
		return fmt.Errorf("cannot receive into %s: %w", dir, err)
	}
	defer r.index.close()
	for ctx.Err() == nil {
		if err := r.session(ctx); err != nil && ctx.Err() == nil {
			r.fail("", err)
		}
		if r.flush(); !job.Watch {
			break
		}
		r.retry.failed()
		select {
		case <-ctx.Done():
		case <-time.After(r.retry.wait):
		}
	}
	return r.err()
}

func (r *receiver) path(f folder) string { return filepath.Join(r.dir, string(f)) }

// session uses one connection. Whatever it leaves unacknowledged goes back to the queue.
func (r *receiver) session(ctx context.Context) error {
	var deliveries <-chan amqp.Delivery
	l, err := dial(ctx, r.Sender, func(l *link) (err error) {
		if err = l.Qos(prefetch, 0, false); err == nil && r.Watch {
			deliveries, err = l.Consume(r.queue, "", false, false, false, false, nil)
		}
		return err
	})
	if err != nil {
		return err
	}
	defer l.close()
	if !r.Watch {
		return r.takeWaiting(ctx, l)
	}
	for {
		select {
		case <-ctx.Done():
			return nil
		case d, open := <-deliveries:
			if !open && !l.IsClosed() {
				return fmt.Errorf("the queue %q was deleted or went down", r.queue)
			} else if !open {
				return explain(r.Sender, l.why())
			}
			if err := r.accept(&d); err != nil {
				return err
			}
		}
	}
}

// takeWaiting stops at the number first reported, so that a busy queue does not keep it for ever.
func (r *receiver) takeWaiting(ctx context.Context, l *link) error {
	for done, total := 0, 1; done < total && ctx.Err() == nil; {
		d, found, err := l.Get(r.queue, false)
		if err != nil || !found {
			return explain(r.Sender, err)
		}
		if done++; done == 1 {
			total += int(d.MessageCount)
		}
		if err := r.accept(&d); err != nil {
			return err
		}
		if r.Progress != nil {
			r.Progress(done, total)
		}
	}
	return nil
}

func (r *receiver) accept(d *amqp.Delivery) error {
	unlock, err := state.Lock(filepath.Join(r.path(private), "folder"), r.Timeout) // receivers may share a folder
	if err != nil {
		return err
	}
	defer unlock()
	name, data, err := decode(r.Sender, d)
	if err != nil {
		err = r.setAside(d, text.Shorten(name, 300), err)
	} else {
		err = r.store(name, data, d.Headers[resentHeader] != nil)
	}
	if err != nil {
		return fmt.Errorf("cannot write into %s: %w", r.dir, pathless(err))
	}
	if r.retry.wait > 0 {
		r.retry = backoff{}
		r.recovered()
	}
	r.flush()
	return explain(r.Sender, d.Ack(false))
}

func (r *receiver) store(name string, data []byte, asked bool) error {
	c := contentOf(data)
	key, stored := idOf(name, c.sum), ""
	if asked || !r.index.has(key) {
		var err error
		if stored, err = r.write(r.dir, name, data); err != nil {
			return err
		}
		if err := r.index.add(key); err != nil { // only now: the index must not know a file that could vanish
			r.fail("", fmt.Errorf("cannot write the index: %w", err))
		}
	}
	switch stored {
	case "":
		r.note(Duplicate, name, "the same name and content were received before")
	case name:
		r.note(Received, name, "")
	default:
		r.note(Received, name, "the name is taken by other content, so it is stored as "+stored)
	}
	return nil
}

// setAside keeps a message that is no valid file, so that it is not lost and blocks no other.
func (r *receiver) setAside(d *amqp.Delivery, name string, why error) error {
	headers := map[string]string{}
	for key := range d.Headers {
		headers[key], _ = header(d, key)
	}
	data, err := json.Marshal(struct {
		Version    int               `json:"version"`
		Reason     string            `json:"reason"`
		Exchange   string            `json:"exchange"`
		RoutingKey string            `json:"routing_key"`
		Headers    map[string]string `json:"headers"`
		Body       []byte            `json:"body"`
	}{1, why.Error(), d.Exchange, d.RoutingKey, headers, d.Body})
	if err = cmp.Or(err, state.MkdirAll(r.path(rejected)), state.SyncDir(r.dir)); err != nil {
		return err
	}
	stored := idOf("", contentOf(data).sum).String() + ".json"
	if _, err = r.write(r.path(rejected), stored, data); err == nil {
		r.note(Rejected, name, fmt.Sprintf("%v; the message is kept as %s/%s", why, rejected, stored))
	}
	return err
}

// write makes sure that dir durably holds the file, and returns its name if it was not there.
// The one temporary file lies out of sight of whatever reads dir, and a crash leaves no more.
func (r *receiver) write(dir, name string, data []byte) (stored string, err error) {
	if c := contentOf(data); !c.isIn(dir, name) {
		path := filepath.Join(r.path(private), "incoming")
		_ = os.Remove(path)
		defer os.Remove(path)
		file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o666)
		if err != nil {
			return "", err
		}
		_, err = file.Write(data)
		if err := cmp.Or(err, file.Sync(), file.Close()); err != nil {
			return "", err
		}
		if stored, err = c.freeName(dir, name); err != nil {
			return "", err
		}
		if err := os.Rename(path, filepath.Join(dir, stored)); err != nil {
			return "", err
		}
	}
	return stored, state.SyncDir(dir)
}

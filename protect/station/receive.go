package station

import (
	"context"
	"fmt"
	"os"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"protect/protect/state"
	"protect/protect/text"
)

const (
	prefetch    = 16
	consumerTag = "protect"
	idleLook    = 250 * time.Millisecond // a pass that gets nothing for this long asks whether more will come
)

type receiver struct {
	recorder
	store
	queue  string
	retry  backoff
	cutOff bool // the last connection broke while it was in use
}

// Receive writes the files in a queue into dir: those waiting now, or with Watch all that come
// until ctx ends. A message is acknowledged only once it is safely on disk.
func (job Job) Receive(ctx context.Context, queue, dir string) (err error) {
	r := &receiver{recorder: recorder{Job: job, failure: ReceiveFailed}, store: store{dir: dir}, queue: queue}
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
		r.flush()
		if !job.Watch {
			break
		}
		r.retry.failed(longestRedial)
		lasts(ctx, r.retry.wait, nil)
	}
	return r.err()
}

// session uses one connection. Whatever it leaves unacknowledged goes back to the queue.
func (r *receiver) session(ctx context.Context) error {
	var waiting int
	l, err := dial(ctx, r.Sender, r.cutOff, func(l *link) (err error) {
		if waiting, err = r.depth(l); err != nil {
			return err
		}
		return l.Qos(prefetch, 0, false)
	})
	if err != nil {
		return err
	}
	defer func() {
		r.cutOff = l.conn.IsClosed()
		l.close()
	}()
	if waiting == 0 && !r.Watch {
		return nil
	}
	// A quorum queue drops a message that has come back too often, so none is taken on a bad disk.
	if err := r.onDisk(r.probe); err != nil {
		return err
	}
	deliveries, err := l.Consume(r.queue, consumerTag, false, false, false, false, nil)
	if err != nil {
		return explain(r.Sender, err)
	}
	if r.Watch {
		return r.takeAll(ctx, l, deliveries)
	}
	return r.takeWaiting(ctx, l, deliveries, waiting)
}

func (r *receiver) depth(l *link) (int, error) {
	queue, err := l.QueueDeclarePassive(r.queue, true, false, false, false, nil)
	return queue.Messages, err
}

// ended says why deliveries have stopped.
func (r *receiver) ended(l *link) error {
	if l.IsClosed() {
		return explain(r.Sender, l.why())
	}
	return fmt.Errorf("the queue %q was deleted or went down", r.queue)
}

func (r *receiver) takeAll(ctx context.Context, l *link, deliveries <-chan amqp.Delivery) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case d, open := <-deliveries:
			if !open {
				return r.ended(l)
			}
			if err := r.accept(&d); err != nil {
				return err
			}
		}
	}
}

// takeWaiting stops at the number first reported, so that a busy queue does not keep it for ever,
// or when other consumers have taken the rest.
func (r *receiver) takeWaiting(ctx context.Context, l *link, deliveries <-chan amqp.Delivery, total int) error {
	var idle time.Duration
	for done := 0; done < total && idle < r.Timeout; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(idleLook):
			idle += idleLook
			if left, err := r.depth(l); err != nil || left == 0 {
				total = done
			}
		case d, open := <-deliveries:
			if !open {
				return r.ended(l)
			}
			if err := r.accept(&d); err != nil {
				return err
			}
			idle = 0
			done++
			if r.Progress != nil {
				r.Progress(done, total)
			}
		}
	}
	if l.Cancel(consumerTag, false) != nil {
		return r.ended(l)
	}
	for d := range deliveries { // those that were already on their way
		if err := r.accept(&d); err != nil {
			return err
		}
	}
	return nil
}

// onDisk runs a change to the folder under its lock, since receivers may share one.
func (r *receiver) onDisk(change func() error) error {
	unlock, err := state.Lock(r.privateFile("folder"), r.Timeout)
	if err != nil {
		return err
	}
	defer unlock()
	if err := change(); err != nil {
		return fmt.Errorf("cannot write into %s: %w", r.dir, pathless(err))
	}
	return nil
}

func (r *receiver) accept(d *amqp.Delivery) error {
	if err := r.onDisk(func() error { return r.file(d) }); err != nil {
		return err
	}
	if r.retry.wait > 0 {
		r.retry = backoff{}
		r.recovered()
	}
	r.flush()
	return explain(r.Sender, d.Ack(false))
}

// file puts a message's file into the folder, or the message into error/.
func (r *receiver) file(d *amqp.Delivery) error {
	name, data, flaw := decode(r.Sender, d)
	if flaw == nil {
		v := versionIn(d, name, data)
		kind, reason, err := r.keep(v)
		if err != nil && r.probe() == nil { // the disk works, or does again
			kind, reason, err = r.keep(v)
			flaw = pathless(err)
		}
		if err == nil {
			r.record(receipt(d, v, kind, reason))
		}
		if flaw == nil {
			return err
		}
	}
	stored, err := r.setAside(d, flaw)
	if err == nil {
		r.note(Rejected, text.Shorten(name, 300), fmt.Sprintf("%v; the message is kept as %s/%s", flaw, rejected, stored))
	}
	return err
}

package rabbit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"protect/protect/reading"
)

// Up to this many channels or connections are cheaper to ask for one by one than to list.
const fewClients = 32

var (
	consumerColumns = []string{
		"queue.name", "consumer_tag", "active", "ack_required",
		"channel_details.name", "channel_details.connection_name", "channel_details.peer_host",
	}
	channelColumns    = slices.Concat([]string{"name", "consumer_count", "messages_unacknowledged"}, counterColumns)
	connectionColumns = []string{
		"name", "client_properties.product", "client_properties.connection_name", "channels", "timeout",
	}
)

// readConsumers lists the vhost's consumers, if a queue needs them and its own JSON did not bring them.
func (r *reader) readConsumers(ctx context.Context) {
	for _, q := range r.queues {
		q.ConsumersRead = q.ConsumersRead || q.Subscribed == 0
	}
	lacking := r.where((*queue).lacksConsumers)
	if len(lacking) == 0 || r.statistics.NoDepths { // such a broker refuses the request
		return
	}
	byQueue := map[string][]reading.Consumer{}
	err := getEach(ctx, r.client, columns(consumerColumns...), []string{"consumers", r.vhost}, func(detail Object) {
		queue, _ := detail["queue"].(Object)
		name, _ := queue["name"].(string)
		byQueue[name] = append(byQueue[name], reading.ConsumerOf(detail))
	})
	for _, q := range lacking {
		if err == nil {
			q.Consumers = byQueue[q.name]
			q.ConsumersRead = true
		} else if q.needsWork() {
			q.failure = fmt.Errorf("its consumers cannot be read: %w", err)
		}
	}
}

// found is the answer about a channel or a connection. It is empty if that is hidden or gone.
type found[T any] struct {
	shown T
	err   error
}

type connection struct {
	reading.Introduction
	mayBePlainKombu bool
}

func connectionOf(object Object) connection {
	return connection{reading.IntroductionOf(object), mayBePlainKombu(object)}
}

// clients is what the broker shows of the consumers' channels and connections, by name.
type clients struct {
	channels    map[string]found[*reading.Channel]
	connections map[string]found[connection]
	noCelery    bool // the vhost is known to have no Celery worker that takes remote control
}

func (r *reader) readClients(ctx context.Context) (c clients) {
	var channels, connections []string
	for _, q := range r.where((*queue).needsWork) {
		for _, consumer := range q.Consumers {
			if consumer.Channel == nil {
				channels = append(channels, consumer.ChannelName)
				connections = append(connections, consumer.Connection)
			}
		}
	}
	var running sync.WaitGroup
	running.Go(func() { c.channels = find(ctx, r, "channels", channels, channelColumns, reading.ChannelOf) })
	c.connections = find(ctx, r, "connections", connections, connectionColumns, connectionOf)
	running.Wait()
	c.noCelery = r.lacksCelery(ctx, c.connections)
	return c
}

// find reads channels or connections: one by one while that is quick, and else from a listing.
func find[T any](ctx context.Context, r *reader, kind string, names, wanted []string, read func(Object) T) map[string]found[T] {
	names = distinct(names)
	answers := make(map[string]found[T], len(names))
	var lock sync.Mutex
	ask := func(ctx context.Context, _ int, name string) error {
		object, err := get[Object](ctx, r.client, nil, kind, name)
		lock.Lock()
		defer lock.Unlock()
		answers[name] = found[T]{read(object), unlessHidden(err)}
		return err
	}
	if len(names) <= fewClients {
		names, _ = quickly(ctx, r.client.patience, names, ask)
	}
	if len(names) == 0 {
		return answers
	}
	listed := map[string]T{}
	err := getEach(ctx, r.client, columns(wanted...), []string{"vhosts", r.vhost, kind}, func(object Object) {
		name, _ := object["name"].(string)
		listed[name] = read(object)
	})
	if errors.Is(err, ErrInternal) { // one of them may have broken the listing for all
		each(ctx, names, ask)
		return answers
	}
	for _, name := range names {
		answers[name] = found[T]{listed[name], unlessHidden(err)}
	}
	return answers
}

func distinct(names []string) []string {
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

// describe completes a queue's consumers. A failed request spoils the queue, since half of the
// evidence could blame the wrong consumer.
func (c clients) describe(q *queue) {
	for i := range q.Consumers {
		consumer := &q.Consumers[i]
		if consumer.Channel != nil { // another source has shown it
			continue
		}
		channel, connection := c.channels[consumer.ChannelName], c.connections[consumer.Connection]
		if err := cmp.Or(channel.err, connection.err); err != nil {
			q.failure = fmt.Errorf("the channel or connection of a consumer cannot be read: %w", err)
		}
		consumer.Channel = channel.shown
		consumer.Introduce(connection.shown.Introduction)
		if c.noCelery && connection.shown.mayBePlainKombu {
			consumer.Client = "kombu"
		}
	}
}

func unlessHidden(err error) error {
	if errors.Is(err, ErrDenied) || errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

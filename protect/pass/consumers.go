package pass

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"protect/protect/decide"
	"protect/protect/rabbit"
	"protect/protect/remote"
	"protect/protect/rules"
)

// readConsumers finds out who holds the messages of the queues that have several consumers.
func (v *vhostReader) readConsumers(ctx context.Context, watched []rules.Watch) error {
	var shared []rules.Watch
	var names []string
	for _, w := range watched {
		if consumers := v.consumers[w.ID.Name]; len(consumers) > 1 || v.explain && len(consumers) > 0 {
			shared = append(shared, w)
			for _, consumer := range consumers {
				names = append(names, consumer.Channel)
			}
		}
	}
	slices.Sort(names)
	names = slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
	channels, err := v.client.Channels(ctx, v.vhost, names)
	if err != nil && !errors.Is(err, rabbit.ErrInternal) {
		return err
	}
	for _, w := range watched {
		queue := v.Queues[w.ID.Name]
		for _, c := range v.consumers[w.ID.Name] {
			channel, visible := channels[c.Channel]
			queue.Consumers = append(queue.Consumers, decide.Consumer{
				Channel: c.Channel, Peer: c.Peer, Standby: c.Standby,
				Visible: visible, Alone: channel.Consumers == 1, Held: channel.Held, Acks: channel.Acks,
			})
		}
		if len(queue.Consumers) > 1 {
			queue.Err = cmp.Or(queue.Err, err)
		}
		v.Queues[w.ID.Name] = queue
	}
	v.locate(ctx, shared)
	return nil
}

// locate ties consumers to the rule's servers by their addresses.
func (v *vhostReader) locate(ctx context.Context, watched []rules.Watch) {
	var servers []string
	for _, w := range watched {
		for _, server := range w.Servers {
			if !slices.Contains(servers, server) {
				servers = append(servers, server)
			}
		}
	}
	if len(servers) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	addresses := remote.Addresses(ctx, sshConfig(v.file), servers)
	for _, w := range watched {
		consumers := v.Queues[w.ID.Name].Consumers
		for i, consumer := range consumers {
			consumers[i].Servers = slices.DeleteFunc(slices.Clone(w.Servers), func(server string) bool {
				return !slices.Contains(addresses[server], consumer.Peer)
			})
		}
	}
}

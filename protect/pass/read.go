package pass

import (
	"context"
	"slices"
	"sync"
	"time"

	"protect/protect/decide"
	"protect/protect/rabbit"
	"protect/protect/reading"
	"protect/protect/remote"
	"protect/protect/rules"
)

const lookUpFor = 3 * time.Second

// Read reads all the vhosts at once, and ties the consumers to the rules' servers.
func Read(ctx context.Context, file *rules.File, wants decide.Wants) decide.Readings {
	readCtx, cancel := context.WithTimeout(ctx, readFor)
	defer cancel()
	readings, clients := decide.Readings{}, map[string]*rabbit.Client{}
	var running sync.WaitGroup
	for place, want := range wants {
		vhost := &reading.Vhost{}
		readings[place] = vhost
		if clients[place.Broker] == nil {
			clients[place.Broker], vhost.Err = rabbit.Open(file.Brokers[place.Broker])
		}
		if client := clients[place.Broker]; client != nil {
			defer client.Close()
			running.Go(func() { *vhost = client.Read(readCtx, place.Vhost, *want) })
		}
	}
	running.Wait()
	locate(ctx, file, readings)
	return readings
}

// locate ties consumers to their rule's servers by their addresses.
func locate(ctx context.Context, file *rules.File, readings decide.Readings) {
	type consumed struct {
		reading.Queue
		servers []string
	}
	var queues []consumed
	var servers []string
	for place, vhost := range readings {
		for name, queue := range vhost.Queues {
			if len(queue.Consumers) == 0 {
				continue
			}
			if r := file.RuleFor(place.ID(name)); r != nil && len(r.Servers) > 0 {
				queues = append(queues, consumed{queue, r.Servers})
				servers = append(servers, r.Servers...)
			}
		}
	}
	if len(servers) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, lookUpFor)
	defer cancel()
	addresses := remote.Addresses(ctx, SSHConfig(file), servers)
	for _, q := range queues {
		tie(q.Consumers, q.servers, addresses)
		for _, moment := range q.Past {
			tie(moment.Consumers, q.servers, addresses)
		}
	}
}

func tie(consumers []reading.Consumer, servers []string, addresses map[string][]string) {
	for i, consumer := range consumers {
		consumers[i].Servers = slices.DeleteFunc(slices.Clone(servers), func(server string) bool {
			return !slices.Contains(addresses[server], consumer.Peer)
		})
	}
}

package pass

import (
	"context"
	"slices"
	"time"

	"protect/protect/decide"
	"protect/protect/rabbit"
	"protect/protect/rules"
)

// By default the broker keeps a sample every 5 s for ten minutes, and every minute for an hour.
var lastHour = rabbit.Window{Length: time.Hour, Step: time.Minute}

func recentWindow(w rules.Watch) rabbit.Window {
	if w.For > 0 && w.For < time.Minute {
		return rabbit.Window{Length: 2 * time.Minute, Step: 5 * time.Second}
	}
	return rabbit.Window{Length: 10 * time.Minute, Step: 15 * time.Second}
}

// past is the broker's samples for one window. What could not be had is left out, and the
// check then knows less.
type past struct {
	rabbit.Window
	queues   map[rules.ID]rabbit.Samples
	channels []rabbit.Samples // of the consumers, in order
	current  []decide.Consumer
	of       rules.ID
}

func (b *brokers) readPast(ctx context.Context, w rules.Watch, window rabbit.Window, withUpstream bool) *past {
	p := &past{Window: window, queues: map[rules.ID]rabbit.Samples{}, of: w.ID}
	ids := []rules.ID{w.ID}
	if withUpstream && w.Upstream.Name != "" && w.Unsafe == nil {
		ids = append(ids, w.Upstream)
	}
	for _, id := range ids {
		if client, err := b.client(id.Broker); err == nil {
			if samples, err := client.QueueSamples(ctx, id.Vhost, id.Name, window); err == nil && !samples.Empty() {
				p.queues[id] = samples
			}
		}
	}
	return p
}

func (p *past) readChannels(ctx context.Context, b *brokers, w rules.Watch, queue decide.Queue) {
	client, err := b.client(w.Broker)
	if err != nil || len(queue.Consumers) < 2 {
		return
	}
	p.current, p.channels = queue.Consumers, make([]rabbit.Samples, len(queue.Consumers))
	_ = rabbit.Each(ctx, len(p.current), func(ctx context.Context, i int) error {
		if c := p.current[i]; c.Alone && c.Held > 0 {
			p.channels[i], _ = client.ChannelSamples(ctx, c.Channel, p.Window)
		}
		return nil
	})
}

func (p *past) depths(id rules.ID) (depths []int64) {
	samples, ok := p.queues[id]
	for age := p.Length; ok && age >= 0; age -= p.Step {
		depths = append(depths, decide.Queue{JSON: samples.Ago(age)}.Count("messages"))
	}
	return depths
}

// consumersAgo works out what each consumer held from its deliveries and acknowledgements since.
func (p *past) consumersAgo(age time.Duration) []decide.Consumer {
	consumers := slices.Clone(p.current)
	for i, samples := range p.channels {
		c := &consumers[i]
		if samples.Empty() {
			c.Held = 0
			continue
		}
		now, then := decide.Queue{JSON: samples.Ago(0)}, decide.Queue{JSON: samples.Ago(age)}
		since := func(counter string) int64 {
			return now.Count("message_stats", counter) - then.Count("message_stats", counter)
		}
		c.Held, c.Acks = max(0, c.Held-since("deliver")+since("ack")), then.Count("message_stats", "ack")
	}
	return consumers
}

// moments lays the windows, given finest first, end to end before the present.
func moments(windows []*past, present decide.Snapshots, now time.Time) []decide.Moment {
	list := []decide.Moment{{Time: now, Snapshots: present}}
	covered := time.Duration(0)
	for _, p := range windows {
		for age := covered + p.Step; age <= p.Length && len(p.queues) > 0; age += p.Step {
			snapshots := decide.Snapshots{}
			for id, samples := range p.queues {
				if snapshots[id.Place] == nil {
					snapshots[id.Place] = &decide.Snapshot{Queues: map[string]decide.Queue{}, NoCounters: present[id.Place].NoCounters}
				}
				queue := decide.Queue{JSON: samples.Ago(age), Sampled: true}
				if id == p.of {
					queue.Consumers = p.consumersAgo(age)
				}
				snapshots[id.Place].Queues[id.Name] = queue
			}
			list = append(list, decide.Moment{Time: now.Add(-age), Snapshots: snapshots})
		}
		covered = p.Length
	}
	slices.Reverse(list)
	return list
}

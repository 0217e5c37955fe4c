package rabbit

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"protect/protect/reading"
)

const (
	mostPasts        = 100 // in one reading; the next takes the rest
	mostChannelPasts = 32  // for one queue
)

// By default the broker keeps a sample every 5 s for ten minutes, and one every minute for an hour.
var windows = [...]Window{{10 * time.Minute, 5 * time.Second}, {time.Hour, time.Minute}}

// past is the broker's samples of a queue and of its consumers' channels, for each window.
type past struct {
	queue    *queue
	own      [len(windows)]history
	channels map[string]*[len(windows)]history
}

// readPasts asks for samples. What cannot be had is left out, and less is then known.
func (r *reader) readPasts(ctx context.Context) (pasts []*past) {
	if r.statistics.NoDepths {
		return nil
	}
	queues := r.where(func(q *queue) bool {
		return q.sound() && (q.need.Past == reading.FullPast || q.need.Past == reading.OwnPast && q.busy())
	})
	slices.SortFunc(queues, func(a, b *queue) int {
		return cmp.Or(cmp.Compare(b.need.Past, a.need.Past), cmp.Compare(b.Messages, a.Messages), cmp.Compare(a.name, b.name))
	})
	var requests []func(context.Context)
	for _, q := range queues[:min(len(queues), mostPasts)] {
		p := &past{queue: q, channels: map[string]*[len(windows)]history{}}
		pasts = append(pasts, p)
		requests = append(requests, r.requestsFor(p)...)
	}
	ctx, cancel := context.WithTimeout(ctx, extrasWithin)
	defer cancel()
	each(ctx, requests, func(ctx context.Context, _ int, request func(context.Context)) error {
		request(ctx)
		return nil
	})
	return pasts
}

func (r *reader) requestsFor(p *past) (requests []func(context.Context)) {
	for _, consumer := range p.queue.Consumers {
		if p.queue.need.Past == reading.FullPast && consumer.ChannelName != "" && len(p.channels) < mostChannelPasts {
			p.channels[consumer.ChannelName] = new([len(windows)]history)
		}
	}
	for i, window := range windows {
		requests = append(requests, func(ctx context.Context) {
			p.own[i] = historyOf(r.client.queue(ctx, r.vhost, p.queue.name, window.query()))
		})
		for name, histories := range p.channels {
			requests = append(requests, func(ctx context.Context) {
				histories[i] = historyOf(get[Object](ctx, r.client, window.query(), "channels", name))
			})
		}
	}
	return requests
}

// moments lays the windows end to end, oldest first.
func (p *past) moments() (moments []reading.Moment) {
	present := p.own[0].newest
	covered := time.Duration(0)
	for i, window := range windows {
		if p.own[i].empty() {
			break
		}
		for age := covered + window.Step; age <= window.Length; age += window.Step {
			at := present - float64(age.Milliseconds())
			then := reading.FromJSON(p.own[i].at(at), p.queue.Counters != nil)
			then.Counters = p.inPresentSeries(then.Counters)
			then.Consumers = p.consumersAt(i, at)
			then.ConsumersRead = p.queue.need.Past == reading.FullPast && p.queue.ConsumersRead
			moments = append(moments, reading.Moment{Age: age, Queue: then})
		}
		covered = window.Length
	}
	slices.Reverse(moments)
	return moments
}

// inPresentSeries counts back from the queue's present counters, which may be the metrics port's, by
// what the samples show to have happened since.
func (p *past) inPresentSeries(then *reading.Counters) *reading.Counters {
	present := p.queue.Counters
	if present == nil || present.Series == "" {
		return then
	}
	since := combine(reading.CountersOf(p.own[0].object), *then, -1)
	return new(combine(*present, since, -1))
}

// consumersAt works out what each channel held from what it has taken and acknowledged since.
func (p *past) consumersAt(window int, at float64) []reading.Consumer {
	if p.queue.need.Past != reading.FullPast {
		return nil
	}
	consumers := slices.Clone(p.queue.Consumers)
	for i, consumer := range consumers {
		consumers[i].Channel = nil
		histories := p.channels[consumer.ChannelName]
		if consumer.Channel == nil || histories == nil || histories[window].empty() {
			continue
		}
		now, then := *consumer.Channel, *consumer.Channel
		then.Counters = reading.CountersOf(histories[window].at(at))
		then.Held = max(0, now.Held-unacknowledged(now.Counters)+unacknowledged(then.Counters))
		consumers[i].Channel = &then
	}
	return consumers
}

func unacknowledged(c reading.Counters) int64 { return c.Delivered - c.AutoAcked - c.Acked }

// history is a queue or a channel with the samples of its numbers, by their keys.
type history struct {
	object           Object
	depths, counters map[string][]sample
	newest           float64 // in milliseconds of the broker's clock, which need not agree with ours
}

func historyOf(object Object, err error) (h history) {
	if err != nil {
		return h
	}
	stats, _ := object["message_stats"].(Object)
	h = history{object: object, depths: samplesIn(object), counters: samplesIn(stats)}
	for _, group := range []map[string][]sample{h.depths, h.counters} {
		for _, samples := range group {
			h.newest = max(h.newest, samples[0].time)
		}
	}
	return h
}

// samplesIn takes the samples out of the NAME_details in an object.
func samplesIn(object Object) map[string][]sample {
	found := map[string][]sample{}
	for key, value := range object {
		name, isDetails := strings.CutSuffix(key, "_details")
		if samples := series(value); isDetails && len(samples) > 0 {
			found[name] = samples
			delete(value.(Object), "samples")
		}
	}
	return found
}

func (h history) empty() bool { return h.newest == 0 }

// at returns the object with its sampled numbers as they were.
func (h history) at(time float64) Object {
	then := rewound(h.object, h.depths, time)
	if stats, counted := then["message_stats"].(Object); counted {
		then["message_stats"] = rewound(stats, h.counters, time)
	}
	return then
}

func rewound(object Object, sampled map[string][]sample, time float64) Object {
	then := maps.Clone(object)
	for name, samples := range sampled {
		i, _ := slices.BinarySearchFunc(samples, time, func(s sample, time float64) int { return cmp.Compare(time, s.time) })
		then[name] = samples[min(i, len(samples)-1)].value
	}
	return then
}

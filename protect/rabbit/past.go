package rabbit

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"protect/protect/reading"
)

const (
	mostPasts        = 100 // in one reading; the next takes the rest
	mostChannelPasts = 32  // for one queue
)

// By default the broker keeps a sample every 5 s for ten minutes, and one every minute for an hour.
var windows = [...]window{{10 * time.Minute, 5 * time.Second}, {time.Hour, time.Minute}}

var depthWindow = window{10 * time.Minute, 15 * time.Second}

// past is the broker's samples of a queue and of its consumers' channels, for each window.
type past struct {
	queue    *queue
	own      [len(windows)]history
	channels map[string]*[len(windows)]history
	kept     time.Duration // how far back the broker's samples go
}

// readPasts asks for samples. What cannot be had is left out, and less is then known.
func (r *reader) readPasts(ctx context.Context) (pasts []*past) {
	if r.statistics.NoDepths {
		return nil
	}
	queues := r.where(func(q *queue) bool {
		return q.sound() && (q.need.Past == reading.FullPast || q.need.Past != reading.NoPast && q.busy())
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
	kept := sync.OnceValue(func() time.Duration { return r.retention(ctx) })
	for _, p := range pasts {
		p.kept = time.Hour
		if slices.ContainsFunc(p.own[:], history.deliveriesBeginAtZero) {
			p.kept = kept()
		}
	}
	return pasts
}

// retention says how long the broker keeps samples. It shows zeros for the time before, which would
// look like a new queue that did all its work at once.
func (r *reader) retention(ctx context.Context) time.Duration {
	about, err := r.client.overview(ctx)
	switch {
	case err != nil:
		return 0
	case about.Retention.Basic == nil: // an old broker does not say, so it is taken to have the default
		return time.Hour
	}
	return time.Duration(slices.Max(append(about.Retention.Basic, 0))) * time.Second
}

func (r *reader) requestsFor(p *past) (requests []func(context.Context)) {
	if p.queue.need.Past == reading.DepthPast {
		query := depthWindow.query()
		query.Del("msg_rates_age")
		query.Del("msg_rates_incr")
		return append(requests, func(ctx context.Context) { p.own[0] = historyOf(r.client.queue(ctx, r.vhost, p.queue.name, query)) })
	}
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
	if p.queue.need.Past == reading.DepthPast {
		return p.depths()
	}
	present := p.own[0].newest
	covered := time.Duration(0)
	for i, window := range windows {
		if p.own[i].empty() {
			break
		}
		for age := covered + window.step; age <= min(window.length, p.kept); age += window.step {
			at := present - float64(age.Milliseconds())
			then := reading.FromJSON(p.own[i].at(at), p.queue.Counters != nil)
			then.Counters = p.inPresentSeries(then.Counters)
			then.Consumers = p.consumersAt(i, at)
			then.ConsumersRead = p.queue.need.Past == reading.FullPast && p.queue.ConsumersRead
			moments = append(moments, reading.Moment{Age: age, Queue: then})
		}
		covered = window.length
	}
	slices.Reverse(moments)
	return moments
}

func (p *past) depths() (moments []reading.Moment) {
	own := p.own[0]
	for age := depthWindow.length; age > 0 && !own.empty(); age -= depthWindow.step {
		then := own.at(own.newest - float64(age.Milliseconds()))
		moments = append(moments, reading.Moment{Age: age, Queue: reading.FromJSON(then, false)})
	}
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

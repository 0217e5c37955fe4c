package rabbit

import (
	"context"
	"maps"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// Window is a stretch of the past, and how finely to sample it.
type Window struct{ Length, Step time.Duration }

func (w Window) query() url.Values {
	length, step := []string{strconv.Itoa(int(w.Length.Seconds()))}, []string{strconv.Itoa(int(w.Step.Seconds()))}
	return url.Values{"lengths_age": length, "lengths_incr": step, "msg_rates_age": length, "msg_rates_incr": step}
}

// Samples is a queue or a channel with the broker's samples of its depths and counters.
type Samples struct {
	object Object
	newest float64 // in milliseconds of the broker's clock, which need not agree with ours
}

// QueueSamples returns a queue's past. Before the queue or the broker started, all is zero.
func (c *Client) QueueSamples(ctx context.Context, vhost, name string, w Window) (Samples, error) {
	return samplesOf(c.queue(ctx, vhost, name, w.query()))
}

// ChannelSamples returns a channel's past.
func (c *Client) ChannelSamples(ctx context.Context, name string, w Window) (Samples, error) {
	return samplesOf(get[Object](ctx, c, w.query(), "channels", name))
}

func samplesOf(object Object, err error) (Samples, error) {
	s := Samples{object: object}
	stats, _ := object["message_stats"].(Object)
	for _, holder := range []Object{object, stats} {
		for _, details := range holder {
			for _, sample := range series(details) {
				s.newest = max(s.newest, sample.time)
			}
		}
	}
	return s, err
}

type sample struct{ time, value float64 }

// series reads the samples of a NAME_details object, newest first.
func series(details any) (list []sample) {
	object, _ := details.(Object)
	samples, _ := object["samples"].([]any)
	for _, item := range samples {
		fields, _ := item.(Object)
		at, _ := fields["timestamp"].(float64)
		value, _ := fields["sample"].(float64)
		list = append(list, sample{at, value})
	}
	return list
}

// Empty reports whether the broker keeps no samples.
func (s Samples) Empty() bool { return s.newest == 0 }

// Ago returns the object with its sampled numbers as they were.
func (s Samples) Ago(age time.Duration) Object {
	at := s.newest - float64(age.Milliseconds())
	past := rewind(s.object, at)
	if stats, ok := past["message_stats"].(Object); ok {
		past["message_stats"] = rewind(stats, at)
	}
	return past
}

func rewind(object Object, at float64) Object {
	past := maps.Clone(object)
	for key, details := range object {
		if name, ok := strings.CutSuffix(key, "_details"); ok {
			for _, sample := range series(details) {
				if past[name] = sample.value; sample.time <= at {
					break
				}
			}
		}
	}
	return past
}

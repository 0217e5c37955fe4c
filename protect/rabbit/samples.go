package rabbit

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// window is a stretch of the past, and how finely to sample it.
type window struct{ length, step time.Duration }

func (w window) query() url.Values {
	length := []string{strconv.Itoa(int(w.length.Seconds()))}
	step := []string{strconv.Itoa(int(w.step.Seconds()))}
	return url.Values{"lengths_age": length, "lengths_incr": step, "msg_rates_age": length, "msg_rates_incr": step}
}

type sample struct{ time, value float64 }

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

// samplesIn takes the samples, which come newest first, out of the NAME_details in an object.
func samplesIn(object Object) map[string][]sample {
	found := map[string][]sample{}
	for key, value := range object {
		name, isDetails := strings.CutSuffix(key, "_details")
		if !isDetails {
			continue
		}
		details, _ := value.(Object)
		items, _ := details["samples"].([]any)
		for _, item := range items {
			fields, _ := item.(Object)
			at, _ := fields["timestamp"].(float64)
			value, _ := fields["sample"].(float64)
			found[name] = append(found[name], sample{at, value})
		}
		delete(details, "samples")
	}
	return found
}

func (h history) empty() bool { return h.newest == 0 }

// deliveriesBeginAtZero reports whether all that was ever delivered seems to have been delivered within the samples.
func (h history) deliveriesBeginAtZero() bool {
	samples := h.counters["deliver_get"]
	return len(samples) > 0 && samples[0].value > 0 && samples[len(samples)-1].value == 0
}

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

package decide

import (
	"cmp"
	"maps"
	"slices"

	"protect/protect/journal"
	"protect/protect/reading"
)

// hold is the history of one channel that consumes from the queue. The queue's own counters hide
// a consumer that hangs beside one that works.
type hold struct {
	effort
	ID       int64
	Born     Stamp // when it was first seen
	PassedBy int64 // the queue's deliveries since it last took one
	Blamed   int64 // readings in a row, up to 2, at which it held messages of this queue
	Proven   bool  // it has been seen to work
	Hidden   bool  // at the last reading

	consumer reading.Consumer
	last     step
}

func (h *hold) code(c *codec) {
	c.int(&h.ID)
	c.stamp(&h.Born)
	c.flags(&h.HasOwn, &h.Proven, &h.Hidden)
	c.int(&h.PassedBy)
	c.int(&h.Blamed)
	h.effort.code(c)
}

func (h *hold) MarshalText() ([]byte, error)    { return pack(h.code) }
func (h *hold) UnmarshalText(text []byte) error { return unpack(text, h.code) }

// stands reports whether it has had something to do, and has done nothing, since an earlier reading.
func (h *hold) stands(now Stamp) bool { return h.Still != 0 && h.Still < now }

// channelNews is what the channels add to the queue's own numbers.
type channelNews struct {
	uncounted     int64   // work that the queue's counters miss
	busyElsewhere bool    // a Celery worker did other queues' tasks, so it is not hung
	idleHeld      int64   // held by channels that did nothing
	pausesEnded   []Stamp // when each pause began that a channel has ended by itself
}

// observeHolds follows the queue's channels. comparable says that the queue's step is known.
func (r *round) observeHolds(f *facts, comparable bool) (news channelNews) {
	m := f.memory
	before := make(map[int64]*hold, len(m.Holds))
	for _, h := range m.Holds {
		before[h.ID] = h
	}
	m.Holds = nil
	if waiting(f) == 0 || f.work.reset || f.work.edited {
		clear(before)
	}
	if waiting(f) == 0 {
		return news
	}
	for _, c := range followed(f.queue) {
		id := tag(c.ID)
		h := before[id]
		delete(before, id)
		switch {
		case c.Channel != nil:
			m.Holds = append(m.Holds, r.followChannel(f, h, c, comparable && m.Depth > 0, &news))
		case h != nil && !h.Hidden: // one reading without its numbers is no recovery
			h.Hidden = true
			m.Holds = append(m.Holds, h)
		}
	}
	for _, gone := range before {
		if gone.Still != 0 && f.work.done > 0 && f.work.redelivered == 0 { // a channel for each job
			news.pausesEnded = append(news.pausesEnded, gone.Still)
		}
	}
	excuseReopened(f)
	blameHolds(f)
	return news
}

// followed lists one consumer for each channel that can tell more than the queue's counters do.
func followed(q reading.Queue) []reading.Consumer {
	if len(q.Consumers) == 1 && q.Consumers[0].Channel != nil && !q.Consumers[0].Channel.Shared && !q.Consumers[0].Uncounted {
		return nil
	}
	sorted := slices.SortedFunc(slices.Values(q.Consumers), func(a, b reading.Consumer) int { return cmp.Compare(a.ID, b.ID) })
	taken := map[string]bool{}
	return slices.DeleteFunc(sorted, func(c reading.Consumer) bool {
		if c.Channel == nil {
			return false
		}
		isRepeat := taken[c.Channel.Name]
		taken[c.Channel.Name] = true
		return isRepeat
	})
}

// followChannel takes one channel's reading. If the channels were followed at the last reading,
// all that a new one has done is recent.
func (r *round) followChannel(f *facts, h *hold, c reading.Consumer, wereFollowed bool, news *channelNews) *hold {
	next := countOf(c.Channel.Counters, c.Channel.Held)
	if f.Progress != nil && !c.Uncounted {
		own, err := Number(f.Progress, asIfOnly(c.Channel, f.queue.JSON), r.wall)
		next.Own, next.HasOwn = own, err == nil
	}
	isNew := h == nil
	if isNew {
		h = &hold{ID: tag(c.ID), Born: r.now}
	}
	h.consumer = c
	h.Hidden = false
	if isNew && !wereFollowed {
		h.count = next
	}
	h.last = h.advance(next, f.work.elapsed)
	worked := h.last.done > 0
	h.Proven = h.Proven || worked
	if worked && h.Still != 0 {
		news.pausesEnded = append(news.pausesEnded, h.Still)
	}
	switch {
	case !worked && !c.Channel.Shared:
		news.idleHeld += min(h.Held, h.last.heldBefore)
	case worked && c.Uncounted:
		news.uncounted += h.last.done
	case worked && isCelery(c) && !isNew:
		news.busyElsewhere = true
	}

	h.PassedBy += f.work.first
	if h.last.first > 0 || worked || isNew {
		h.PassedBy = 0
	}
	hasWork := !c.Standby && (h.Held > 0 || h.last.redelivered > 0)
	h.runClock(r.now, hasWork, worked || h.last.reset || isCelery(c) && !h.isFull(f.queue))
	return h
}

// isFull reports whether the broker would give the channel more if it had room. A Celery worker
// with room may hold only tasks that are due later.
func (h *hold) isFull(q reading.Queue) bool {
	return h.last.first == 0 && (q.Ready > 0 || h.PassedBy >= 3*int64(len(q.Consumers)))
}

// asIfOnly is the queue's JSON as it would be if the channel were its only consumer. So the rule's
// own `progress` judges a channel by what it means, however it is written.
func asIfOnly(channel *reading.Channel, queue reading.Object) reading.Object {
	stats := reading.Object{}
	given, _ := queue["message_stats"].(reading.Object)
	maps.Copy(stats, given)
	stats["ack"] = float64(channel.Acked)
	stats["deliver_get"] = float64(channel.Delivered)
	stats["deliver"] = float64(channel.Delivered - channel.AutoAcked - channel.Fetched)
	stats["deliver_no_ack"] = float64(channel.AutoAcked)
	stats["redeliver"] = float64(channel.Redelivered)
	alone := reading.Object{}
	maps.Copy(alone, queue)
	alone["message_stats"] = stats
	return alone
}

// excuseReopened looks for work that no channel accounts for. It comes from channels that are opened
// for each job, and such a channel can look like the last one of its name: the same numbers, for ever.
func excuseReopened(f *facts) {
	unaccounted := f.work.done
	for _, h := range f.memory.Holds {
		unaccounted -= h.last.done
	}
	if unaccounted <= f.work.done/3 {
		return
	}
	// Within seconds, the difference may be only that the channels were sampled earlier. That ends no stall.
	var accusedAt Stamp
	if f.work.elapsed < statisticsSkew && f.memory.Open.firing(journal.Stalled) {
		accusedAt = f.memory.Open.find(journal.Stalled, "").Since
	}
	for _, h := range f.memory.Holds {
		if h.Still > accusedAt && !h.Hidden && h.Finished <= unaccounted {
			h.runClock(f.now, true, true)
			h.Proven = true
		}
	}
}

// blameHolds finds the channels that hold messages of this queue. For a shared one that is known
// only when the queue has more held than all its working channels have.
func blameHolds(f *facts) {
	heldByOthers, allSeen := int64(0), true
	for _, c := range f.queue.Consumers {
		allSeen = allSeen && c.Channel != nil
	}
	standsLongest := f.now
	for _, h := range f.memory.Holds {
		if h.Still != 0 {
			standsLongest = min(standsLongest, h.Still)
		}
	}
	for _, h := range f.memory.Holds {
		if h.Still == 0 || h.Still == f.now && standsLongest < f.now {
			heldByOthers += h.Held
		}
	}
	for _, h := range f.memory.Holds {
		switch {
		case h.Hidden:
		case h.Still != 0 && (!h.consumer.Channel.Shared || allSeen && f.queue.Held > heldByOthers):
			h.Blamed = min(2, h.Blamed+1) // twice, since the numbers are sampled apart
		default:
			h.Blamed = 0
		}
	}
}

// untied counts the messages that the queue shows as held, and no channel does.
func untied(q reading.Queue) int64 {
	if !q.ConsumersRead || len(q.Consumers) == 1 && q.Consumers[0].Channel == nil {
		return 0
	}
	if left := q.Held - heldByChannels(q); left > q.Held/2 { // less may be no more than skew
		return left
	}
	return 0
}

func heldByChannels(q reading.Queue) (held int64) {
	counted := map[string]bool{}
	for _, c := range q.Consumers {
		if c.Channel != nil && !counted[c.Channel.Name] {
			counted[c.Channel.Name] = true
			held += c.Channel.Held
		}
	}
	return held
}

package pass

import (
	"context"
	"iter"
	"sync"

	"protect/protect/decide"
	"protect/protect/rabbit"
	"protect/protect/rules"
)

// brokers holds a client for each broker that is asked for.
type brokers struct {
	file    *rules.File
	lock    sync.Mutex
	clients map[string]*rabbit.Client
}

func newBrokers(file *rules.File) *brokers {
	return &brokers{file: file, clients: map[string]*rabbit.Client{}}
}

func (b *brokers) client(name string) (client *rabbit.Client, err error) {
	b.lock.Lock()
	defer b.lock.Unlock()
	if client = b.clients[name]; client == nil {
		broker := b.file.Brokers[name]
		if client, err = rabbit.New(broker.URLs, broker.Login, broker.Timeout); err == nil {
			b.clients[name] = client
		}
	}
	return client, err
}

func (b *brokers) close() {
	for _, client := range b.clients {
		client.Close()
	}
}

// demand is what is wanted from one vhost.
type demand struct {
	names     map[string]bool
	list      bool // some names cannot be known beforehand
	flow      bool // arrivals are watched
	manyBusy  bool
	explain   bool // show the consumers even if the verdict does not need them
	always    decide.Needs
	whenBusy  decide.Needs
	watchedIn func(names iter.Seq[string]) []rules.Watch
}

type demands map[rules.Place]*demand

func (all demands) of(place rules.Place) *demand {
	if all[place] == nil {
		all[place] = &demand{names: map[string]bool{}}
	}
	return all[place]
}

// add asks for what a rule needs. name is empty if the rule covers queues yet unknown.
func (all demands) add(r *rules.Rule, name string) *demand {
	d := all.of(r.Place)
	d.want(name)
	d.always.Always(r)
	d.whenBusy.WhenBusy(r)
	d.flow = d.flow || decide.WatchesFlow(r)
	if r.Upstream.Name != "" {
		upstream := all.of(r.Upstream.Place)
		upstream.always.AsUpstream()
		if name == "" {
			upstream.want("")
		} else {
			upstream.want(r.Upstream.Name)
		}
	}
	return d
}

func (d *demand) want(name string) {
	if name == "" {
		d.list = true
	} else {
		d.names[name] = true
	}
}

// demandsOf asks for what all the rules need.
func demandsOf(file *rules.File) demands {
	all := demands{}
	for _, r := range file.Rules {
		if r.Enabled {
			all.add(r, r.Queue)
		}
	}
	for _, place := range file.Places() {
		all[place].watchedIn = func(names iter.Seq[string]) []rules.Watch { return file.Watched(place, names) }
	}
	return all
}

// readAll reads for a pass. Where many queues were busy last time, it asks for counters at once.
func (b *brokers) readAll(ctx context.Context, memory *decide.Memory) decide.Snapshots {
	all := demandsOf(b.file)
	for place, d := range all {
		d.manyBusy = memory.Busy(place) > fewQueues
	}
	return b.read(ctx, all)
}

// readOne reads one queue, and its upstream.
func (b *brokers) readOne(ctx context.Context, w rules.Watch) decide.Snapshots {
	all, r := demands{}, *w.Rule
	if w.Unsafe != nil {
		r.Upstream = rules.ID{}
	}
	d := all.add(&r, w.ID.Name)
	d.explain, d.watchedIn = true, func(iter.Seq[string]) []rules.Watch { return []rules.Watch{w} }
	return b.read(ctx, all)
}

func (b *brokers) read(ctx context.Context, all demands) decide.Snapshots {
	ctx, cancel := context.WithTimeout(ctx, readFor)
	defer cancel()
	snapshots := decide.Snapshots{}
	var running sync.WaitGroup
	for place, d := range all {
		snapshot := &decide.Snapshot{Queues: map[string]decide.Queue{}}
		snapshots[place] = snapshot
		running.Go(func() {
			client, err := b.client(place.Broker)
			if err == nil {
				err = (&vhostReader{demand: d, file: b.file, client: client, vhost: place.Vhost, Snapshot: snapshot}).read(ctx)
			}
			if err != nil {
				*snapshot = decide.Snapshot{Err: err}
			}
		})
	}
	running.Wait()
	return snapshots
}

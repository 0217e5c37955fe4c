package rabbit

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"protect/protect/cred"
	"protect/protect/reading"
	"protect/protect/rules"
	"protect/protect/rules/expr"
	"protect/protect/testkit/standin"
)

// rig is a client and a stand-in broker with the queues q0, q1 and so on.
type rig struct {
	*standin.Broker
	t      *testing.T
	client *Client
	names  []string
}

var (
	idleQueue = standin.Queue{Published: 7, Acks: 7, Consumers: []standin.Consumer{{Peer: "10.0.0.1"}}}
	busyQueue = standin.Queue{Messages: 50, Published: 90, Acks: 40, Consumers: []standin.Consumer{
		{Peer: "10.0.0.1", Held: 5, Acks: 40, Client: reading.Celery, Label: "first"}, {Peer: "::ffff:10.0.0.2", Held: 3},
	}}
	work = reading.Need{Work: true}
)

// newRig makes the first of the queues busy.
func newRig(t *testing.T, queues, busy int) *rig {
	r := &rig{Broker: standin.StartBroker(), t: t}
	t.Cleanup(r.Close)
	for i := range queues {
		r.names = append(r.names, fmt.Sprint("q", i))
		r.Set(r.names[i], idleQueue)
	}
	for _, name := range r.names[:busy] {
		r.Set(name, busyQueue)
	}
	login := cred.Login{User: "guest", Password: cred.Source{Inline: cred.NewSecret("guest")}}
	client, err := Open(&rules.Broker{URLs: []string{r.URL}, Login: login, Timeout: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	client.patience = time.Minute // so that a loaded machine changes no plan
	r.client = client
	return r
}

func (r *rig) read(need reading.Need) reading.Vhost {
	return r.client.Read(r.t.Context(), "/", reading.Want{
		Names: r.names, Any: need, Need: func(name string) (reading.Need, bool) { return need, name != "other" },
	})
}

// answer makes handler answer the requests whose path starts so.
func (r *rig) answer(prefix string, handler http.HandlerFunc) {
	r.Configure(func(s *standin.Settings) {
		s.Intercept = func(w http.ResponseWriter, request *http.Request) bool {
			matches := strings.HasPrefix(request.URL.Path+"$", prefix)
			if matches {
				handler(w, request)
			}
			return matches
		}
	})
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, `{"error":"no"}`, code) }
}

func says(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }
}

func hang(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() }

// asked counts the requests since the last call, by their kind.
func (r *rig) asked() map[string]int {
	counts := map[string]int{}
	for _, request := range r.Requests() {
		path, query, _ := strings.Cut(request, "?")
		kind := strings.Split(path, "/")[2]
		switch {
		case strings.Contains(query, "disable_stats"):
			kind = "declarations"
		case strings.HasPrefix(path, "/api/vhosts/"):
			kind = "all " + path[strings.LastIndex(path, "/")+1:]
		case strings.HasSuffix(path, "%2F"):
			kind = "all " + kind
		}
		counts[kind]++
	}
	return counts
}

func (r *rig) same(got, want any) {
	r.t.Helper()
	options := cmp.Options{
		cmpopts.IgnoreFields(reading.Queue{}, "JSON"), cmpopts.IgnoreFields(reading.Counters{}, "Series"), cmpopts.EquateErrors(), cmpopts.EquateEmpty(),
	}
	if difference := cmp.Diff(want, got, options); difference != "" {
		r.t.Errorf("-want +got:\n%s", difference)
	}
}

func (r *rig) spoilt(v reading.Vhost) (names []string) {
	r.t.Helper()
	if v.Err != nil {
		r.t.Fatal(v.Err)
	}
	for _, name := range r.names {
		if q, exists := v.Queues[name]; !exists || q.Err != nil {
			names = append(names, name)
		}
	}
	return names
}

func busyReading(name string) reading.Queue {
	consumer := func(i int, peer string, held, acked int64) reading.Consumer {
		id := fmt.Sprint(i, " of ", name)
		channel := &reading.Channel{Name: id, Held: held, Counters: reading.Counters{Delivered: held + acked, Acked: acked}}
		return reading.Consumer{ID: id + "\x00", ChannelName: id, Connection: id, Peer: peer, Channel: channel}
	}
	first := consumer(0, "10.0.0.1", 5, 40)
	first.Client = reading.Celery
	first.Label = "first"
	return reading.Queue{
		Messages: 50, Ready: 42, Held: 8, Subscribed: 2, Counters: &reading.Counters{Published: 90, Delivered: 48, Acked: 40},
		Traits: &reading.Traits{}, Consumers: []reading.Consumer{first, consumer(1, "10.0.0.2", 3, 0)}, ConsumersRead: true,
	}
}

func TestEveryPlanGivesTheSameReading(t *testing.T) {
	type counts = map[string]int
	for name, c := range map[string]struct {
		queues, busy int
		version      string // of a broker whose port is used
		asked        counts
	}{
		"few queues": {3, 1, "", counts{"queues": 3, "channels": 2, "connections": 2, "nodes": 1}},
		"few busy":   {300, 1, "", counts{"all queues": 1, "queues": 1, "channels": 2, "connections": 2, "nodes": 1}},
		"many busy":  {300, 250, "", counts{"all queues": 2, "all consumers": 1, "all channels": 1, "all connections": 1, "nodes": 1}},

		"few queues, with the port": {3, 1, "4.2.5", counts{"queues": 3, "channels": 2, "connections": 2, "nodes": 1}},
		"few busy, with the port":   {300, 1, "4.2.5", counts{"overview": 1, "detailed": 1, "queues": 1, "channels": 2, "connections": 2, "nodes": 2}},
		"many busy, with the port": {300, 250, "4.2.5", counts{
			"overview": 2, "detailed": 2, "declarations": 1, "all consumers": 1, "all channels": 1, "all connections": 1, "nodes": 3,
		}},
		"many busy, with a port that has no counters": {300, 250, "3.10.8", counts{
			"overview": 1, "detailed": 1, "all queues": 1, "all consumers": 1, "all channels": 1, "all connections": 1, "nodes": 2,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.queues, c.busy)
			if c.version != "" {
				r.usePort(c.version)
			}
			v := r.read(work)
			r.same(r.spoilt(v), []string{})
			r.same(v.Queues["q0"], busyReading("q0"))
			r.same(v.Queues[r.names[c.queues-1]].Subscribed, int64(1))
			r.same(r.asked(), c.asked)
		})
	}
}

func TestAFailedRequestSpoilsOnlyItsQueue(t *testing.T) {
	faults := map[string]http.HandlerFunc{"400": status(400), "500": status(500), "503": status(503), "bad JSON": says("{"), "no answer": hang}
	for _, queues := range []int{10, 300} {
		for _, path := range []string{"/api/queues///q1$", "/api/channels/0 of q1$", "/api/connections/1 of q1$"} {
			for name, fault := range faults {
				t.Run(fmt.Sprint(queues, " queues, ", name, " for ", path), func(t *testing.T) {
					t.Parallel()
					r := newRig(t, queues, 3)
					r.client.timeout = 3 * time.Second
					r.answer(path, fault)
					v := r.read(work)
					r.same(r.spoilt(v), []string{"q1"})
					r.same(v.Queues["q2"], busyReading("q2"))
					r.same(v.Queues["q1"].Err != nil, true)
				})
			}
		}
	}
}

func TestAHiddenOrClosedChannelSpoilsNothing(t *testing.T) {
	for _, code := range []int{http.StatusUnauthorized, http.StatusNotFound} {
		r := newRig(t, 1, 1)
		r.answer("/api/channels/0", status(code))
		want := busyReading("q0")
		want.Consumers[0].Channel = nil
		r.same(r.read(work).Queues["q0"], want)
	}
}

func TestABrokerThatFailsIsNotAQueueThatFails(t *testing.T) {
	for _, queues := range []int{1, 300} {
		r := newRig(t, queues, 1)
		r.Fail(status(500))
		r.same(r.read(work).Err, ErrInternal)
	}
}

func TestSlowSingleRequestsGiveWayToAListing(t *testing.T) {
	for _, prefix := range []string{"/api/queues///q", "/api/channels/", "/api/connections/"} {
		r := newRig(t, fewQueues, 10)
		r.client.patience = 50 * time.Millisecond
		r.answer(prefix, hang)
		v := r.read(work)
		r.same(r.spoilt(v), []string{})
		r.same(v.Queues["q9"], busyReading("q9"))
	}
}

func TestAMissingQueueIsAbsent(t *testing.T) {
	for _, queues := range []int{3, 300} {
		r := newRig(t, queues, 1)
		r.Delete("q2")
		v := r.read(work)
		_, exists := v.Queues["q2"]
		r.same(exists, false)
		r.same(r.spoilt(v), []string{"q2"})
	}
}

func TestManyBusyQueuesWithoutTheCollector(t *testing.T) {
	r := newRig(t, 300, 250)
	r.Configure(func(s *standin.Settings) { s.NoCollector = true })
	v := r.read(reading.Need{Work: true, Roll: true, Known: 2, Fields: []expr.Field{{"messages"}}})
	r.same(r.spoilt(v), []string{})
	r.same(v.NoCounters, true)
	r.same(v.Queues["q0"], reading.Queue{Messages: 50, Ready: 42, Held: 8, Subscribed: -1, Traits: &reading.Traits{}})
}

func TestTheRollIsReadWhenTheNumberChanges(t *testing.T) {
	r := newRig(t, 300, 0)
	r.same(r.read(reading.Need{Roll: true, Known: 1}).Queues["q0"].ConsumersRead, false)
	r.same(r.asked(), map[string]int{"all queues": 1})

	changed := reading.Need{Roll: true, Known: 2}
	r.same(r.read(changed).Queues["q0"].Consumers[0].Peer, "10.0.0.1")
	r.same(r.asked(), map[string]int{"all queues": 1, "all consumers": 1, "nodes": 1})

	r.answer("/api/consumers", status(500))
	v := r.read(changed)
	r.same(r.spoilt(v), []string{})
	r.same(v.Queues["q0"].ConsumersRead, false)
}

// stoppedAgo is a queue that acknowledged one message a second until some time ago.
func stoppedAgo(stop time.Duration) standin.Queue {
	at := func(age time.Duration) standin.Queue {
		return standin.Queue{Messages: 50, Published: 1, Acks: 5000 - int64(max(age, stop).Seconds())}
	}
	queue := at(0)
	queue.Past = at
	return queue
}

func TestPast(t *testing.T) {
	r := newRig(t, 1, 0)
	r.Set("q0", stoppedAgo(time.Minute))
	past := r.read(reading.Need{Past: reading.OwnPast}).Queues["q0"].Past
	r.same(len(past), 50+120)
	for _, moment := range past {
		r.same(moment.Counters.Acked, 5000-int64(max(moment.Age, time.Minute).Seconds()))
	}
	r.same([]time.Duration{past[0].Age, past[49].Age, past[50].Age, past[169].Age},
		[]time.Duration{time.Hour, 11 * time.Minute, 10 * time.Minute, 5 * time.Second})
}

func TestDepthsAloneTakeOneRequestAndTeachNothing(t *testing.T) {
	r := newRig(t, 1, 0)
	r.Set("q0", stoppedAgo(time.Minute))
	past := r.read(reading.Need{Past: reading.DepthPast}).Queues["q0"].Past
	r.same(len(past), 40)
	r.same(past[0].Age, 10*time.Minute)
	r.same(past[0].Counters == nil, true)
	r.same(r.asked()["queues"], 2) // with that for the present
}

func TestPastEndsWhereTheBrokerKeepsNoMore(t *testing.T) {
	r := newRig(t, 1, 0)
	queue := stoppedAgo(0)
	queue.Past = func(age time.Duration) standin.Queue {
		if age > time.Minute {
			return standin.Queue{}
		}
		return stoppedAgo(age)
	}
	r.Set("q0", queue)
	need := reading.Need{Past: reading.OwnPast}
	r.same(r.read(need).Queues["q0"].Past[0].Age, time.Hour) // by default, the zeros are a new queue

	r.answer("/api/overview", says(`{"sample_retention_policies":{"basic":[60]}}`))
	r.same(r.read(need).Queues["q0"].Past[0].Age, time.Minute)
}

func TestOnlyTheDeepestQueuesHaveTheirPastRead(t *testing.T) {
	r := newRig(t, mostPasts+1, 0)
	for i, name := range r.names {
		r.Set(name, standin.Queue{Messages: int64(i + 1), Past: func(time.Duration) standin.Queue { return standin.Queue{} }})
	}
	v := r.read(reading.Need{Past: reading.OwnPast})
	r.same(v.Queues["q0"].Past == nil, true)
	r.same(slices.ContainsFunc(r.names[mostPasts/2:], func(name string) bool { return v.Queues[name].Past != nil }), true)
}

func TestAnAMQP10ConsumerIsFoundInItsSession(t *testing.T) {
	r := newRig(t, 1, 0)
	replies := map[string]string{
		"/api/queues///q0": `{"name":"q0","messages":9,"consumers":2,"message_stats":{},"consumer_details":[
			{"consumer_tag":"0","channel_details":{}},{"consumer_tag":"shovel","channel_details":{}}]}`,
		"/api/vhosts///connections": `[{"name":"c","protocol":"AMQP 1-0","peer_host":"10.0.0.1"}]`,
		"/api/connections/c/sessions": `[{"channel_number":0,"next_outgoing_id":10,"outgoing_unsettled_deliveries":2,
			"outgoing_links":[{"link_name":"l","queue_name":"q0","delivery_count":510}]}]`,
	}
	r.answer("/api/", func(w http.ResponseWriter, request *http.Request) { fmt.Fprint(w, replies[request.URL.Path]) })
	channel := &reading.Channel{Name: "c (0)", Held: 2, Counters: reading.Counters{Delivered: 10, Acked: 8}} // 500 were drained credit
	r.same(r.read(work).Queues["q0"].Consumers, []reading.Consumer{
		{ID: "c (0)\x00l", Connection: "c", Peer: "10.0.0.1", Uncounted: true, Channel: channel}, {ID: "\x00shovel", Uncounted: true},
	})
}

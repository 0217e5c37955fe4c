package rabbit

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"protect/protect/reading"
	"protect/protect/rules/expr"
	"protect/protect/testkit/standin"
)

var arrivals = reading.Need{Work: true, Arrivals: true}

func (r *rig) usePort(version string) {
	r.client.metrics = []string{r.Metrics.URL}
	r.Configure(func(s *standin.Settings) { s.Version = version })
}

// editPort changes what the port answers.
func (r *rig) editPort(edit func([]byte) []byte) {
	r.answer("/metrics", func(w http.ResponseWriter, request *http.Request) {
		_, _ = w.Write(edit(r.Exposition(request.URL.Query()["family"])))
	})
}

func replacing(old, replacement string) func([]byte) []byte {
	return func(text []byte) []byte { return bytes.ReplaceAll(text, []byte(old), []byte(replacement)) }
}

func nodesAre(more string) func(*rig) {
	return func(r *rig) { r.answer("/api/nodes", says(`[{"name":"rabbit@standin","running":true},`+more+`]`)) }
}

func TestAPortThatCannotBeTrustedIsNotUsed(t *testing.T) {
	for fault, spoil := range map[string]func(*rig){
		"refused":             func(r *rig) { r.Metrics.Close() },
		"asks for a password": func(r *rig) { r.answer("/metrics", status(401)) },
		"no detailed metrics": func(r *rig) { r.client.metrics = []string{r.Metrics.URL + "/wrong"} },
		"not RabbitMQ's":      func(r *rig) { r.answer("/metrics", says("<html>\n")) },
		"cut short": func(r *rig) {
			r.editPort(func(text []byte) []byte { return text[:bytes.LastIndexByte(text[:len(text)/2], '\n')+1] })
		},
		`node "rabbit@other"`:     func(r *rig) { r.editPort(replacing(`node="rabbit@standin"`, `node="rabbit@other"`)) },
		`cluster "staging"`:       func(r *rig) { r.editPort(replacing(`cluster="rabbit@standin"`, `cluster="staging"`)) },
		"started at another time": func(r *rig) { r.editPort(replacing("seconds 3600", "seconds 3590")) },

		"more than one broker": func(r *rig) {
			r.client.metrics = append(r.client.metrics, r.Metrics.URL+"/twin")
			r.answer("/twin", says(string(replacing("_info{", `_info{rabbitmq_cluster_permanent_id="twin",`)(r.Exposition(nil)))))
		},

		"no address in metrics is of the node b": nodesAre(`{"name":"b","running":true}`),
		"the node b is not running":              nodesAre(`{"name":"b"}`),
		"monitoring tag":                         func(r *rig) { r.answer("/api/nodes", status(401)) },
	} {
		t.Run(fault, func(t *testing.T) {
			r := newRig(t, 300, 1)
			want := r.read(arrivals)
			r.usePort("4.2.5")
			r.same(r.client.CheckMetrics(t.Context()), nil)
			spoil(r)
			got := r.read(arrivals)
			for _, err := range []error{got.Fault, r.client.CheckMetrics(t.Context())} {
				if !strings.Contains(fmt.Sprint(err), fault) {
					t.Errorf("the fault is %v", err)
				}
			}
			r.same(got.Queues, want.Queues)
			r.same(got.Queues["q0"].Counters.Series, "")
		})
	}
}

func TestThePortGetsNoPassword(t *testing.T) {
	r := newRig(t, 300, 0)
	r.usePort("4.2.5")
	r.answer("/metrics", func(w http.ResponseWriter, request *http.Request) {
		r.same(request.Header.Values("Authorization"), []string{})
		_, _ = w.Write(r.Exposition(request.URL.Query()["family"]))
	})
	r.same(r.read(arrivals).Queues["q0"].Counters.Series, "port")
}

func TestANodeThatIsListedTwiceCountsOnce(t *testing.T) {
	r := newRig(t, 300, 1)
	r.usePort("4.2.5")
	r.client.metrics = append(r.client.metrics, r.Metrics.URL)
	r.same(r.read(arrivals).Queues["q0"], busyReading("q0"))
}

func TestAQueueThatThePortLacksIsAskedFor(t *testing.T) {
	for name, edit := range map[string]func([]byte) []byte{
		"left out": replacing(`rabbitmq_detailed_queue_messages{vhost="/",queue="q0"}`, "#"),
		"reported twice": func(text []byte) []byte {
			return append([]byte(`rabbitmq_detailed_queue_messages{vhost="/",queue="q0"} 0`+"\n"), text...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 300, 1)
			r.usePort("4.2.5")
			r.editPort(edit)
			r.names = r.names[1:] // it is found by a pattern
			r.same(r.read(work).Queues["q0"], busyReading("q0"))
		})
	}
}

func TestNamesSurviveThePort(t *testing.T) {
	for _, version := range []string{"3.10.8", "4.2.5"} {
		r := newRig(t, 300, 0)
		r.usePort(version)
		odd := []string{`App\Jobs`, `a\\b`, `a\nb`, `say "hi"`, `q1",other="x`, `q2"} 9 #`, "气象 {a}, b=c", `x="`}
		for _, name := range odd {
			r.Set(name, standin.Queue{Messages: 4})
		}
		v := r.read(work)
		r.same(len(v.Queues), 300+len(odd))
		for _, name := range odd {
			r.same(v.Queues[name].Messages, int64(4))
		}
		r.same(v.Queues["q1"].Messages+v.Queues["q2"].Messages, int64(0))
		r.same(v.Fault, nil)
	}
}

func TestOnlyFieldsThatThePortLacksNeedAListing(t *testing.T) {
	for field, listings := range map[string]int{"consumers": 0, "state": 1, "message_stats": 1} {
		r := newRig(t, 300, 1)
		need := reading.Need{Work: true, Fields: []expr.Field{{field}}}
		want := r.read(need).Queues["q7"].JSON[field]
		r.usePort("4.2.5")
		r.asked()
		r.same(r.read(need).Queues["q7"].JSON[field], want)
		r.same(r.asked()["all queues"], listings)
	}
}

func TestManyEmptyQueuesWithoutAConsumerNeedNoListing(t *testing.T) {
	r := newRig(t, 300, 0)
	for _, name := range r.names {
		r.Set(name, standin.Queue{})
	}
	r.usePort("4.2.5")
	got := r.read(reading.Need{Work: true, Fields: []expr.Field{{"consumers"}}})
	r.same(got.Queues["q7"].JSON["consumers"], 0.0)
	r.same(r.asked()["all queues"], 0)
}

func TestAWatchedFlowStaysOnOneSeries(t *testing.T) {
	for _, size := range [][2]int{{1, 0}, {1, 1}, {300, 0}, {300, 1}, {300, 250}} {
		r := newRig(t, size[0], size[1])
		r.usePort("4.2.5")
		r.same(r.read(arrivals).Queues["q0"].Counters.Series, "port")
	}
}

func TestThePastIsOfTheSeriesOfThePresent(t *testing.T) {
	r := newRig(t, 1, 0)
	r.usePort("4.2.5")
	r.Set("q0", stoppedAgo(time.Minute))
	r.editPort(replacing("} 4940", "} 9940"))
	past := r.read(reading.Need{Arrivals: true, Past: reading.FullPast}).Queues["q0"].Past
	r.same(past[0].Counters.Series, "port")
	r.same([]int64{past[0].Counters.Acked, past[len(past)-1].Counters.Acked}, []int64{10_000 - 3600, 9940})
}

func TestThePortStandsInForTheCollector(t *testing.T) {
	for _, version := range []string{"3.10.8", "4.2.5"} {
		for _, queues := range []int{2, 300} {
			r := newRig(t, queues, 1)
			r.usePort(version)
			r.Configure(func(s *standin.Settings) { s.NoCollector = true })
			v := r.read(work)
			q := v.Queues["q0"]
			r.same(r.spoilt(v), []string{})
			r.same(v.NoCounters, false)
			r.same([]int64{q.Ready, q.Held, q.Subscribed, q.Counters.Acked, q.Counters.Delivered}, []int64{42, 8, 2, 40, 48})
			r.same([]int64{q.Consumers[0].Channel.Acked, q.Consumers[1].Channel.Held}, []int64{40, 3})
			r.same(q.JSON["message_stats"].(Object)["ack"], 40.0)
		}
	}
}

func TestABrokerWithoutRatesHasNoCountersOnThePort(t *testing.T) {
	r := newRig(t, 300, 1)
	r.usePort("4.2.5")
	r.answer("/api/overview", says(`{"rabbitmq_version":"4.2.5","cluster_name":"rabbit@standin","rates_mode":"none"}`))
	v := r.read(arrivals)
	r.same(v.NoCounters, true)
	r.same(v.Queues["q0"].Counters, (*reading.Counters)(nil))
}

func TestFindMetrics(t *testing.T) {
	r := newRig(t, 1, 0)
	_, err := r.client.FindMetrics(t.Context())
	r.same(err, ErrNoMetrics)

	address, _ := url.Parse(r.Metrics.URL)
	r.answer("/api/overview", says(`{"cluster_name":"rabbit@standin","listeners":[
		{"node":"rabbit@standin","protocol":"http/prometheus","port":`+address.Port()+`}]}`))
	urls, err := r.client.FindMetrics(t.Context())
	r.same(err, nil)
	r.same(urls, []string{r.Metrics.URL})
}

//go:build zabbix && unix

package notify

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"protect/protect/journal"
	"protect/protect/lab"
)

func TestRealZabbix(t *testing.T) {
	z := startZabbix(t)
	for _, part := range []struct {
		name string
		test func(*testing.T, *zabbixLab)
	}{{"names", everyNameAndTrigger}, {"5000", manyQueues}} {
		t.Run(part.name, func(t *testing.T) {
			own := *z
			own.t = t
			part.test(t, &own)
		})
	}
}

func everyNameAndTrigger(t *testing.T, z *zabbixLab) {
	file, status, o := load(t, "[notify.n]\nzabbix = %q\nhost = 'names'", z.trapper), &Status{Time: time.Now()}, new(Outbox)
	var want []string
	for _, name := range awkwardNames {
		status.Queues = append(status.Queues, Queue{Broker: "main", Vhost: name, Name: name, Verdict: journal.Stalled, Reason: name, Open: []journal.Kind{journal.Stalled}})
		want = append(want, strings.TrimSpace(label(name, 200)+" is stalled"))
	}
	status.Queues = append(status.Queues, Queue{Broker: "main", Vhost: "/", Name: "q", Verdict: journal.OK})
	q := &status.Queues[len(awkwardNames)]
	if err := Deliver(t.Context(), file, o, status); !strings.Contains(fmt.Sprint(err), `refused the values for host "names"`) {
		t.Fatalf("a host that does not exist gave %v", err)
	}
	host := z.addHost("names", "1h")
	lab.Eventually(t, time.Minute, "the first pass to be accepted", func() bool { return Deliver(t.Context(), file, o, status) == nil })
	send := func() { lab.Must(t, Deliver(t.Context(), file, o, status)) }
	z.await(host, send, want...)

	q.Open, status.General = alertKindsOfAQueue, []journal.Event{{Event: journal.Held, Reason: "3 wait"}}
	z.await(host, send, append(slices.Clone(want), "Restarts do not help q", "q is stalled", "q is missing", "Nothing is forwarded to q", "q is silent",
		"An alert of its rule holds for q", "The state of q is unknown", "q is lagging", "protect is holding back restarts")...)
	q.Open, status.General = nil, nil
	z.await(host, send, want...)

	// An incident that Zabbix missed is raised and cleared in one pass.
	o = queued(t, file, began(journal.Silent, "q", 0), ended(journal.Silent, "q", 1))
	send()
	lab.Eventually(t, time.Minute, "the missed incident", func() bool {
		return len(z.get("event", "name", object{"hostids": host, "value": 1, "filter": object{"name": "q is silent"}})) == 2
	})
	z.await(host, send, want...)
}

var alertKindsOfAQueue = []journal.Kind{
	journal.NotHelping, journal.Stalled, journal.Missing, journal.Unforwarded, journal.Silent, journal.Alert, journal.Unknown, journal.Lagging,
}

func manyQueues(t *testing.T, z *zabbixLab) {
	host, before := z.addHost("many", "1h"), z.cacheUsed()
	file, status := load(t, "[notify.n]\nzabbix = %q\nhost = 'many'", z.trapper), &Status{Time: time.Now()}
	for i := range 5000 {
		status.Queues = append(status.Queues, Queue{Broker: "main", Vhost: "/", Name: fmt.Sprintf("AGME_PQC_E.0001.%04d.R001_001", i), Verdict: journal.OK, Messages: new(int64(i))})
	}
	status.Queues[4999].Open = []journal.Kind{journal.Stalled}
	lab.Eventually(t, time.Minute, "the host", func() bool { return Deliver(t.Context(), file, new(Outbox), status) == nil })
	z.await(host, func() {
		time.Sleep(5 * time.Second)
		start := time.Now()
		lab.Must(t, Deliver(t.Context(), file, new(Outbox), status))
		t.Logf("a pass took %v", time.Since(start))
	}, status.Queues[4999].Name+" is stalled")
	t.Logf("5,000 queues take %d MB of CacheSize", (z.cacheUsed()-before)>>20)
}

//go:build unix

package notify

import (
	"bytes"
	"compress/zlib"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"protect/protect/journal"
	"protect/protect/testkit/lab"
)

func packet(text string) string {
	return string(binary.LittleEndian.AppendUint64([]byte("ZBXD\x01"), uint64(len(text)))) + text
}

func refusing(n int) string {
	return packet(fmt.Sprintf(`{"response":"success","info":"processed: 1; failed: %d; total: 9; seconds spent: 0.1"}`, n))
}

// trapper answers each connection with the next reply, and passes on the raw requests.
func trapper(t *testing.T, replies ...string) (address string, requests chan []byte) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	lab.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	requests = make(chan []byte, len(replies))
	go func() {
		for _, reply := range replies {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			start := make([]byte, 13)
			_, _ = io.ReadFull(conn, start)
			rest, _ := io.ReadAll(io.LimitReader(conn, int64(binary.LittleEndian.Uint32(start[5:]))))
			requests <- append(start, rest...)
			_, _ = io.WriteString(conn, reply)
			_ = conn.Close()
		}
	}()
	return listener.Addr().String(), requests
}

func values(t *testing.T, request []byte) (lines []string) {
	unpacker, err := zlib.NewReader(bytes.NewReader(request[13:]))
	lab.Must(t, err)
	plain, err := io.ReadAll(unpacker)
	lab.Must(t, err)
	var message struct {
		Request string
		Data    []map[string]string
	}
	lab.Must(t, json.Unmarshal(plain, &message))
	if string(request[:5]) != "ZBXD\x03" || int(binary.LittleEndian.Uint32(request[9:])) != len(plain) || message.Request != "sender data" {
		t.Fatalf("header %q, request %q", request[:13], message.Request)
	}
	for _, value := range message.Data {
		lines = append(lines, value["host"]+" "+value["key"]+" "+value["value"])
	}
	return lines
}

const zabbixTable = "[notify.n]\nzabbix = %q\nhost = 'h'"

func TestZabbixWireFormat(t *testing.T) {
	address, requests := trapper(t, refusing(7), refusing(0))
	file := load(t, zabbixTable, address)
	o := queued(t, file, began(journal.Silent, "q", 0), ended(journal.Silent, "q", 1), ended(journal.Missing, "gone", 1))
	summary := newBatch(file, (*o)["n"]).Summary
	lab.Must(t, Deliver(t.Context(), file, o, &Status{
		Time: noon, General: []journal.Event{{Event: journal.Unknown, Broker: "main", Reason: "refused"}, {Event: journal.Held, Reason: "3 wait"}},
		Queues: []Queue{
			{Broker: "main", Vhost: "/", Name: "q", Verdict: journal.Unknown, Reason: "why", Open: []journal.Kind{journal.Stalled}},
			{Broker: "main", Vhost: "/", Name: "\"地\",{]\n\\", Verdict: journal.OK, Reason: "3 messages", Messages: new(int64(3)), Paused: true},
		},
	}))
	const odd = "main/%2F/%22%E5%9C%B0%22%2C%7B%5D%0A%5C"
	want := []string{
		"h protect.reason[main/%2F/q] why", "h protect.verdict[main/%2F/q] unknown",
		"h protect.alerts[main/%2F/q] stalled silent at 1798891200", "h protect.alerts[main/%2F/q] stalled at 1798891200",
		"h protect.reason[" + odd + "] paused; ok", "h protect.verdict[" + odd + "] ok", "h protect.messages[" + odd + "] 3", "h protect.alerts[" + odd + "] none",
		"h protect.alerts[main/%2F/gone] none", "h protect.broker[main] unknown: refused",

		`h protect.queues [{"{#BROKER}":"main","{#ID}":"` + odd + `","{#QUEUE}":"\"地\",｛]\\n\\","{#VHOST}":"/"},` +
			`{"{#BROKER}":"main","{#ID}":"main/%2F/q","{#QUEUE}":"q","{#VHOST}":"/"}]`,
		`h protect.brokers [{"{#BROKER}":"main","{#ID}":"main"}]`, "h protect.general held: 3 wait", "h protect.summary " + summary,
		"h protect.refused 7", "h protect.heartbeat 1798891200",
	}
	if diff := cmp.Diff(want, slices.Concat(values(t, <-requests), values(t, <-requests))); diff != "" || *o != nil {
		t.Errorf("%v pending\n%s", Pending(o), diff)
	}
}

func TestAFailedPassIsNoHeartbeatAndNoDiscovery(t *testing.T) {
	address, requests := trapper(t, refusing(0))
	status := &Status{Time: noon, Failed: true, General: []journal.Event{{Event: journal.Unprotected, Reason: "no space"}}}
	lab.Must(t, Deliver(t.Context(), load(t, zabbixTable, address), new(Outbox), status))
	if got := values(t, <-requests); !slices.Equal(got, []string{"h protect.general unprotected: no space"}) {
		t.Error(got)
	}
}

func TestZabbixFailures(t *testing.T) {
	for want, replies := range map[string][]string{
		`refused the values for host "h"`: {refusing(1), refusing(5)},
		"not from a Zabbix server":        {"HTTP/1.1 400 Bad Request\r\n\r\n"},
		"answered failed: not allowed":    {packet(`{"response":"failed","info":"not allowed"}`)},
		"cannot read the reply":           {refusing(0)[:30]},
		"no answer in time":               {},
	} {
		address, _ := trapper(t, replies...)
		file := load(t, zabbixTable, address)
		o := queued(t, file, began(journal.Stalled, "q", 0))
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond+time.Duration(len(replies))*time.Minute)
		if err := Deliver(ctx, file, o, &Status{}); !strings.Contains(fmt.Sprint(err), want) || Pending(o)["n"] != 1 {
			t.Errorf("want %q, got %v with %v pending", want, err, Pending(o))
		}
		cancel()
	}
}

func FuzzZabbixReply(f *testing.F) {
	f.Add(refusing(3))
	f.Add("ZBXD\x03\xff\xff\xff\xff\xff\xff\xff\xffx\x9c")
	f.Fuzz(func(t *testing.T, reply string) {
		if _, err := readReply(strings.NewReader(reply)); err == nil && !strings.HasPrefix(reply, "ZBXD") {
			t.Error("accepted")
		}
	})
}

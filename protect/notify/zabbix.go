package notify

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"protect/protect/journal"
	"protect/protect/text"
)

// item is one value for a trapper item of examples/zabbix/template.yaml.
type item struct {
	Host  string `json:"host"`
	Key   string `json:"key"`
	Value string `json:"value"`
}

type items struct {
	host string
	list []item
}

func (to *items) add(key, value string) { to.list = append(to.list, item{to.host, key, value}) }

// zabbix sends values to the trapper items of one host.
type zabbix table

// Notify makes two requests, because Zabbix says only how many values it refused. It
// may refuse a queue's until discovery has made the items, but never the host's own.
func (z zabbix) Notify(ctx context.Context, m Message) error {
	discovered, own := &items{host: z.Host}, &items{host: z.Host}
	if !m.status.Failed {
		addQueues(discovered, own, m.status, m.news)
		addBrokers(discovered, own, slices.Sorted(maps.Keys(z.file.Brokers)), m.status.General)
	}
	own.add("protect.general", generalText(m.status.General, ""))
	if len(m.news) > 0 {
		own.add("protect.summary", summary(z.file, m.news))
	}
	if !m.status.Failed {
		refused, err := trap(ctx, z.Zabbix, discovered.list)
		if err != nil {
			return err
		}
		own.add("protect.refused", strconv.Itoa(refused))
		own.add("protect.heartbeat", fmt.Sprint(m.status.Time.Unix()))
	}
	refused, err := trap(ctx, z.Zabbix, own.list)
	if err == nil && refused > 0 {
		return text.Hint(fmt.Errorf("%s refused the values for host %q", z.Zabbix, z.Host),
			`host must be the "Host name" of an enabled host that has the protect template, `+
				"and {$PROTECT.ALLOWED_HOSTS} must allow this machine; Zabbix takes a minute to see a change")
	}
	return err
}

// itemID names a queue in a key. Zabbix's own quoting cannot hold every name.
func itemID(parts ...string) string {
	for i, part := range parts {
		parts[i] = url.QueryEscape(part)
	}
	return strings.Join(parts, "/")
}

// label fits a name into the 255 characters of a trigger's name, where $1 is a macro too.
func label(name string, limit int) string {
	return text.Shorten(strings.ReplaceAll(inert(name), "$", "＄"), limit)
}

func addQueues(values, own *items, status Status, pending []entry) {
	missed, ended := map[string][]journal.Kind{}, map[string]bool{}
	for _, e := range pending {
		if id := itemID(e.Broker, e.Vhost, e.Queue); e.Queue != "" && e.resolved() {
			ended[id] = true
			if e.Began != nil {
				missed[id] = append(missed[id], e.Of)
			}
		}
	}
	rows := []map[string]string{}
	for _, q := range status.Queues {
		id := itemID(q.Broker, q.Vhost, q.Name)
		rows = append(rows, map[string]string{
			"{#ID}": id, "{#BROKER}": label(q.Broker, 100), "{#VHOST}": label(q.Vhost, 100), "{#QUEUE}": label(q.Name, 200),
		})
		values.add("protect.reason["+id+"]", reasonOf(q))
		values.add("protect.verdict["+id+"]", string(q.Verdict))
		if q.Messages != nil {
			values.add("protect.messages["+id+"]", fmt.Sprint(*q.Messages))
		}
		if missed[id] != nil { // it began and ended while Zabbix was away: raise it, then clear it
			values.add("protect.alerts["+id+"]", alertList(slices.Concat(q.Open, missed[id]), status.Time))
		}
		values.add("protect.alerts["+id+"]", alertList(q.Open, status.Time))
		delete(ended, id)
	}
	for id := range ended { // no longer watched, so no later pass would clear its problems
		values.add("protect.alerts["+id+"]", noAlerts)
	}
	own.add("protect.queues", discovery(rows))
}

// reasonOf gives a healthy queue a reason that does not change, so Zabbix need not store it.
func reasonOf(q Queue) string {
	reason := text.Shorten(text.Printable(q.Reason), maxReason)
	if q.Verdict == journal.OK {
		reason = "ok"
	}
	if q.Paused {
		return "paused; " + reason
	}
	return reason
}

const noAlerts = "none"

// alertList differs each pass while an alert is open. The template discards unchanged values,
// and discovery makes items before their triggers, so a trigger can miss the first value.
func alertList(kinds []journal.Kind, now time.Time) string {
	if len(kinds) == 0 {
		return noAlerts
	}
	return fmt.Sprintf("%s at %d", strings.Join(kindNames(kinds), " "), now.Unix())
}

func addBrokers(values, own *items, brokers []string, open []journal.Event) {
	rows := []map[string]string{}
	for _, broker := range brokers {
		rows = append(rows, map[string]string{"{#ID}": itemID(broker), "{#BROKER}": label(broker, 100)})
		values.add("protect.broker["+itemID(broker)+"]", generalText(open, broker))
	}
	own.add("protect.brokers", discovery(rows))
}

// generalText says why a broker cannot be read or, for no broker, what else is wrong. The
// template's triggers look for "KIND: " in it.
func generalText(open []journal.Event, broker string) string {
	var reasons []string
	for _, e := range open {
		if e.Event != journal.Unknown {
			e.Broker = ""
		}
		if e.Broker == broker {
			reasons = append(reasons, text.Printable(fmt.Sprintf("%s: %s", e.Event, e.Reason)))
		}
	}
	return cmp.Or(strings.Join(reasons, "; "), "ok")
}

// discovery writes the same list as the same text, which the template then discards unread.
func discovery(rows []map[string]string) string {
	slices.SortFunc(rows, func(a, b map[string]string) int { return strings.Compare(a["{#ID}"], b["{#ID}"]) })
	text, _ := json.Marshal(rows) // strings cannot fail
	return string(text)
}

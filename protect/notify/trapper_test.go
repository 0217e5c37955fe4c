//go:build unix

package notify

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"protect/protect/journal"
	"protect/protect/testkit/lab"
	"protect/protect/text"
)

func redirectTo(address string) string {
	return packet(fmt.Sprintf(`{"response":"failed","redirect":{"revision":7,"address":%q}}`, address))
}

func TestAProxyGroupsRedirectIsFollowed(t *testing.T) {
	owner, delivered := trapper(t, refusing(0), refusing(0))
	member, asked := trapper(t, redirectTo(owner), redirectTo(owner))
	file := load(t, zabbixTable, member)
	o := queued(t, file, began(journal.Stalled, "q", 0))
	lab.Must(t, Deliver(t.Context(), file, o, &Status{Time: noon}))
	for range 2 {
		if got, want := values(t, <-delivered), values(t, <-asked); !slices.Equal(got, want) || len(got) == 0 {
			t.Errorf("the host's proxy got %q, want %q", got, want)
		}
	}
	if Pending(o)["n"] != 0 {
		t.Error("the alert is still pending")
	}
}

func TestARedirectThatLeadsNowhereLosesNothing(t *testing.T) {
	dead := fmt.Sprint("127.0.0.1:", lab.Port(t))
	endless := dead
	for range maxRedirects {
		endless, _ = trapper(t, redirectTo(endless))
	}
	for want, reply := range map[string]string{
		"which redirects to " + dead + ": ": redirectTo(dead),
		"do not agree":                      redirectTo(endless),
		"lost contact":                      packet(`{"response":"failed","redirect":{"reset":true}}`),
		"which is not an address":           redirectTo("a b"),
	} {
		member, _ := trapper(t, reply)
		file := load(t, zabbixTable, member)
		o := queued(t, file, began(journal.Stalled, "q", 0))
		err := Deliver(t.Context(), file, o, &Status{Time: noon})
		if err == nil || !strings.Contains(text.OneLine(err), want) || Pending(o)["n"] != 1 {
			t.Errorf("want %q, got %v with %v pending", want, err, Pending(o))
		}
	}
}

func TestRedirectAddresses(t *testing.T) {
	for written, want := range map[string]string{
		"proxy2": "proxy2:10051", "192.0.2.1:10052": "192.0.2.1:10052", "::1": "[::1]:10051", "[::1]:9": "[::1]:9", "a:0": "",
	} {
		if got, _ := redirectAddress(written); got != want {
			t.Errorf("%s: got %q", written, got)
		}
	}
}

// Zabbix 8 gives a trapper item without allowed_hosts a default that allows only localhost.
func TestEveryTrapperItemNamesItsSenders(t *testing.T) {
	template := read(t, lab.Root(), "examples/zabbix/template.yaml")
	items := strings.Count(template, "type: TRAP")
	if named := strings.Count(template, "allowed_hosts: '{$PROTECT.ALLOWED_HOSTS}'"); named != items || items == 0 {
		t.Errorf("%d of %d items have allowed_hosts", named, items)
	}
}

package rules

import (
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"net"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"protect/protect/cred"
	"protect/protect/journal"
	"protect/protect/rules/expr"
	"protect/protect/rules/tomlfile"
)

// NotifierKind says how a receiver is reached. It is also the key that names the receiver.
type NotifierKind string

// The kinds of notifier.
const (
	ZabbixNotifier   NotifierKind = "zabbix"
	WebhookNotifier  NotifierKind = "webhook"
	CommandNotifier  NotifierKind = "command"
	TextfileNotifier NotifierKind = "textfile"
)

var notifierKinds = map[NotifierKind]struct {
	options      []string // the other keys that its table may have
	news, status bool
}{
	ZabbixNotifier:   {options: []string{"host"}, news: true, status: true},
	WebhookNotifier:  {options: []string{"body", "accepted", "events", "repeat"}, news: true},
	CommandNotifier:  {options: []string{"events", "repeat"}, news: true},
	TextfileNotifier: {status: true},
}

// GetsNews reports whether alerts wait for this kind until it accepts them.
func (k NotifierKind) GetsNews() bool { return notifierKinds[k].news }

// GetsStatus reports whether this kind is shown all queues in every pass, and so needs no reminders.
func (k NotifierKind) GetsStatus() bool { return notifierKinds[k].status }

func (k NotifierKind) takes(key string) bool { return slices.Contains(notifierKinds[k].options, key) }

// Notifier is a [notify.NAME] table. Only the fields of its kind are set.
type Notifier struct {
	Name string
	Kind NotifierKind
	Line int

	Zabbix   string // host:port
	Host     string // this watchdog's name in Zabbix
	Webhook  cred.Source
	Body     *expr.Expr // nil is the batch itself
	Accepted *expr.Expr // nil is any 2xx
	Command  []string
	Textfile string

	Events []journal.Kind // worst first
	Repeat time.Duration  // zero is never
}

func (l *loader) notifiers(tables tomlfile.Value) {
	for _, v := range tables.Named() {
		n := &Notifier{Name: v.Key, Line: v.Line(), Events: journal.Kinds(journal.IsAlert), Repeat: 4 * time.Hour}
		fields := tomlfile.Fields{
			"zabbix":   tomlfile.Into(&n.Zabbix, zabbixAddress),
			"host":     tomlfile.Into(&n.Host, tomlfile.Value.Text),
			"body":     tomlfile.Into(&n.Body, l.expression),
			"accepted": tomlfile.Into(&n.Accepted, l.expression),
			"command":  tomlfile.Into(&n.Command, l.notifyCommand),
			"textfile": tomlfile.Into(&n.Textfile, l.textfile),
			"events":   tomlfile.Into(&n.Events, eventKinds),
			"repeat":   tomlfile.Into(&n.Repeat, tomlfile.Value.Duration),
		}
		maps.Copy(fields, l.secret("webhook", &n.Webhook))
		given := v.Known(slices.Sorted(maps.Keys(fields)))
		for _, entry := range given {
			fields[entry.Key](entry)
		}
		n.Kind = notifierKind(v, given)
		l.checkTarget(n, v)
		l.Notifiers = append(l.Notifiers, n)
	}
}

// notifierKind finds the one key that names a receiver, and refuses keys that would be ignored.
func notifierKind(v tomlfile.Value, given []tomlfile.Value) NotifierKind {
	var kinds []NotifierKind
	var options []tomlfile.Value
	for _, entry := range given {
		stem, _, _ := strings.Cut(entry.Key, "_") // webhook_file names a webhook too
		kind := NotifierKind(stem)
		if _, known := notifierKinds[kind]; !known {
			options = append(options, entry)
		} else if !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	if len(kinds) != 1 {
		v.Problem("write one [notify.NAME] table for each receiver",
			"notify.%s needs exactly one of zabbix, webhook, command and textfile", v.Key)
		return ""
	}
	for _, entry := range options {
		if !kinds[0].takes(entry.Key) {
			entry.Problem("", "%s has no effect on a %s notifier", entry.Key, kinds[0])
		}
	}
	return kinds[0]
}

func (l *loader) checkTarget(n *Notifier, v tomlfile.Value) {
	if n.Kind == ZabbixNotifier && n.Host == "" {
		v.Problem(`host is the "Host name" in Zabbix that has the template`, "notify.%s has no host", n.Name)
	}
	if inline := n.Webhook.Inline; inline.Reveal() != "" {
		if err := CheckWebhook(inline); err != nil {
			v.Problem("", "notify.%s: %v", n.Name, err)
		}
	}
	for _, other := range l.Notifiers {
		sameTarget := n.Textfile == other.Textfile && n.Zabbix == other.Zabbix && n.Host == other.Host
		if n.Kind.GetsStatus() && n.Kind == other.Kind && sameTarget {
			v.Problem("", "notify.%s would overwrite what notify.%s writes", n.Name, other.Name)
		}
	}
}

// CheckWebhook checks the form of a webhook's URL. The error does not quote it.
func CheckWebhook(secret cred.Secret) error {
	address, err := url.Parse(secret.Reveal())
	if err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https" {
		return errors.New("the webhook must look like https://HOST/PATH")
	}
	return nil
}

var zabbixForm = regexp.MustCompile(`^(?:([\w.-]+)|\[([\w:.%]+)\])(?::(\d+))?$`)

// ZabbixAddress turns HOST or HOST:PORT into an address to connect to.
func ZabbixAddress(written string) (address string, ok bool) {
	parts := zabbixForm.FindStringSubmatch(written)
	if parts == nil {
		return "", false
	}
	port, err := strconv.ParseUint(cmp.Or(parts[3], "10051"), 10, 16)
	if err != nil || port == 0 {
		return "", false
	}
	return net.JoinHostPort(parts[1]+parts[2], fmt.Sprint(port)), true
}

func zabbixAddress(v tomlfile.Value) string {
	written := v.Text()
	address, ok := ZabbixAddress(written)
	if !ok && written != "" {
		v.Problem("name the server or proxy, not the web frontend", "zabbix must look like HOST or HOST:PORT")
	}
	return address
}

// notifyCommand leaves a bare name to be found in PATH.
func (l *loader) notifyCommand(v tomlfile.Value) []string {
	if len(v.Items()) == 0 {
		v.Problem("", "command is empty")
		return nil
	}
	command := arguments(v)
	switch {
	case command[0] == "":
		v.Problem("", "command names no program")
	case filepath.Base(command[0]) != command[0]:
		command[0] = l.localPath(v.Items()[0])
	}
	return command
}

func (l *loader) textfile(v tomlfile.Value) string {
	path := l.localPath(v)
	if filepath.Ext(path) != ".prom" {
		v.Problem("node_exporter reads no other files", "textfile must end in .prom")
	}
	return path
}

func eventKinds(v tomlfile.Value) []journal.Kind {
	names := journal.Names(append(journal.Kinds(journal.IsAlert, journal.OnRequest), journal.Resolved))
	kinds := tomlfile.List(v, func(item tomlfile.Value) journal.Kind { return journal.Kind(item.OneOf(names...)) })
	kinds = slices.DeleteFunc(kinds, func(kind journal.Kind) bool { return kind == journal.Resolved })
	if len(kinds) == 0 {
		v.Problem("the end of each alert in the list is sent too", "events names no alert, so nothing would be sent")
	}
	slices.SortFunc(kinds, journal.Kind.Compare)
	return slices.Compact(kinds)
}

// Settings lists the notifier's keys. Inline secrets and a command's arguments are hidden.
func (n *Notifier) Settings() []Setting {
	var command string
	if len(n.Command) > 0 {
		command = strings.TrimSpace(n.Command[0] + " " + fingerprint(n.Command[1:]...))
	}
	var events, repeat string
	if n.Kind.takes("events") {
		events = showSet(journal.Names(n.Events))
	}
	if n.Kind.takes("repeat") {
		repeat = showOptional(n.Repeat)
	}
	return []Setting{
		{"zabbix", n.Zabbix}, {"host", n.Host},
		{"webhook", fingerprint(n.Webhook.Inline.Reveal())}, {"webhook_file", n.Webhook.File}, {"webhook_env", n.Webhook.Env},
		{"body", showExpr(n.Body)}, {"accepted", showExpr(n.Accepted)}, {"command", command}, {"textfile", n.Textfile},
		{"events", events}, {"repeat", repeat},
	}
}

var fingerprintSeed = maphash.MakeSeed()

// fingerprint lets one process see that a secret changed. The seed is random, so a guess
// cannot be tested against it.
func fingerprint(secrets ...string) string {
	text := strings.Join(secrets, "\x00")
	if text == "" {
		return ""
	}
	return fmt.Sprintf("[hidden %08x]", maphash.String(fingerprintSeed, text)>>32)
}

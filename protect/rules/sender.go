package rules

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"protect/protect/cred"
	"protect/protect/rules/tomlfile"
	"protect/protect/text"
)

// Sender is a [send.NAME] table. Without an Inbox it serves only to receive.
type Sender struct {
	Name    string
	Line    int
	URL     string // scheme://host:port
	Vhost   string
	Login   cred.Login
	Timeout time.Duration

	Exchange, RoutingKey string
	Inbox, Archive       string
	Station, Centre      string // the keys sender and centre
	Role, Encoding       string
	Settle               time.Duration // zero is "auto"
	Keep                 time.Duration // zero is for ever
	Headers              map[string]string
	Types                []FileType
}

// FileType is a [[send.NAME.type]] table.
type FileType struct {
	Line             int
	Match            string
	Pattern          *regexp.Regexp
	Code, BackupCode string
	MaxAge           time.Duration // zero is no limit
}

// ArchiveFolders are the folders that a sender keeps below its archive.
var ArchiveFolders = []string{"sending", "sendback", "duplicate", "expired", "error"}

// SenderFields are the names that ${…} may hold in routing_key and headers.
var SenderFields = []string{"type", "station", "centre", "sender", "role"}

// SenderField matches a ${…}, closed or not.
var SenderField = regexp.MustCompile(`\$\{[^}]*\}?`)

// maxShortString is AMQP's limit on names and routing keys.
const maxShortString = 255

func (l *loader) senders(tables tomlfile.Value) {
	for _, v := range tables.Named() {
		s := &Sender{
			Name: v.Key, Line: v.Line(), Timeout: 20 * time.Second, RoutingKey: "${type}",
			Role: "main", Encoding: "auto",
		}
		var inURL string
		fields, given := l.sendingFields(s), map[string]bool{}
		for key, read := range fields {
			fields[key] = func(v tomlfile.Value) { given[key] = true; read(v) }
		}
		hasURL := false
		fields["url"] = func(v tomlfile.Value) { s.URL, inURL = amqpURL(v); hasURL = true }
		fields["encoding"] = func(v tomlfile.Value) { s.Encoding = v.OneOf("auto", "base64", "raw") }
		fields["vhost"] = tomlfile.Into(&s.Vhost, tomlfile.Value.Text)
		fields["timeout"] = tomlfile.Into(&s.Timeout, tomlfile.Value.Timeout)
		s.Login = l.withLogin(v, fields)

		switch s.Vhost = cmp.Or(s.Vhost, inURL, "/"); {
		case !hasURL:
			v.Problem(`write url = "amqp://HOST:5672/"`, "send.%s has no url", s.Name)
		case inURL != "" && inURL != s.Vhost:
			v.Problem("", "the url names the vhost %q, but vhost is %q", inURL, s.Vhost)
		case strings.HasPrefix(s.URL, "amqp:") && s.Login.CAFile+s.Login.CertFile != "":
			v.Problem("start the url with amqps://", "send.%s has certificates, but its url does not use TLS", s.Name)
		}
		for _, key := range []string{"exchange", "inbox", "archive", "type"} {
			if len(given) > 0 && !given[key] {
				v.Problem("sending needs exchange, inbox, archive and a [[send."+s.Name+".type]]; receiving needs only url", "send.%s has no %s", s.Name, key)
			}
		}
		if s.Inbox != "" && s.Archive != "" {
			l.checkFolders(s, v)
		}
		l.Senders = append(l.Senders, s)
	}
}

// sendingFields are the keys that receive has no use for.
func (l *loader) sendingFields(s *Sender) tomlfile.Fields {
	return tomlfile.Fields{
		"exchange":    tomlfile.Into(&s.Exchange, shortString),
		"routing_key": func(v tomlfile.Value) { s.RoutingKey = withFields(v, shortString(v)) },
		"inbox":       tomlfile.Into(&s.Inbox, l.localPath),
		"archive":     tomlfile.Into(&s.Archive, l.localPath),
		"sender":      tomlfile.Into(&s.Station, tomlfile.Value.Text),
		"centre":      tomlfile.Into(&s.Centre, tomlfile.Value.Text),
		"role":        func(v tomlfile.Value) { s.Role = v.OneOf("main", "backup") },
		"settle":      tomlfile.Into(&s.Settle, settleTime),
		"keep":        tomlfile.Into(&s.Keep, tomlfile.Value.Timeout),
		"headers":     tomlfile.Into(&s.Headers, messageHeaders),
		"type": func(v tomlfile.Value) {
			if s.Types = tomlfile.List(v, fileType); len(s.Types) == 0 {
				v.Problem("", "type is empty, so every file would be rejected")
			}
		},
	}
}

func settleTime(v tomlfile.Value) time.Duration {
	wait, isAuto := v.DurationOr("auto")
	if wait == 0 && !isAuto {
		v.Problem(`"auto" sends a file as soon as it is closed`, "settle must be more than zero")
	}
	return wait
}

func amqpURL(v tomlfile.Value) (address, vhost string) {
	text := v.Text()
	parsed, err := brokerURL(text, "amqp", "amqps")
	switch {
	case text == "":
		return "", ""
	case err != nil:
		v.Problem("", "%v", err)
		return "", ""
	case parsed.RawQuery+parsed.Fragment != "":
		v.Problem("use the keys timeout, ca_file, cert_file and key_file", "the url must end with the vhost, without ? or #")
	}
	port := cmp.Or(parsed.Port(), map[string]string{"amqp": "5672", "amqps": "5671"}[parsed.Scheme])
	return parsed.Scheme + "://" + net.JoinHostPort(strings.ToLower(parsed.Hostname()), port), strings.TrimPrefix(parsed.Path, "/")
}

// shortString may be empty: that names the default exchange, or no routing key.
func shortString(v tomlfile.Value) string {
	text, _ := v.Exact()
	if len(text) > maxShortString {
		v.Problem("", "%s is longer than AMQP's limit of %d bytes", v.Key, maxShortString)
	}
	return strings.TrimSpace(text)
}

func withFields(v tomlfile.Value, text string) string {
	for _, written := range SenderField.FindAllString(text, -1) {
		if name, closed := strings.CutSuffix(written[2:], "}"); !closed {
			v.Problem("", "%s: a ${ has no }", v.Key)
		} else if !slices.Contains(SenderFields, name) {
			v.Problem(tomlfile.Suggest(name, SenderFields), "%s: there is no ${%s}", v.Key, name)
		}
	}
	return text
}

func messageHeaders(v tomlfile.Value) map[string]string {
	headers := map[string]string{}
	for _, entry := range v.Entries() {
		text, _ := entry.Exact()
		headers[entry.Key] = withFields(entry, text)
		switch {
		case entry.Key == "" || len(entry.Key) > maxShortString:
			entry.Problem("", "the name of a header must have 1 to %d bytes", maxShortString)
		case entry.Key == "CC" || entry.Key == "BCC":
			entry.Problem("", "RabbitMQ keeps the header %s for routing, and would refuse every file", entry.Key)
		case slices.Contains([]string{"FileName", "Length", "SHA256"}, entry.Key):
			entry.Problem("", "the header %s describes each file, and receive depends on it; it cannot be replaced", entry.Key)
		}
	}
	return headers
}

func fileType(v tomlfile.Value) (t FileType) {
	t.Line = v.Line()
	v.Read(tomlfile.Fields{
		"match": func(v tomlfile.Value) {
			var whole Rule
			if whole.compile(v); whole.pattern != nil {
				t.Pattern = regexp.MustCompile("(?i)" + whole.pattern.String())
			}
			t.Match = whole.Match
		},
		"code":        tomlfile.Into(&t.Code, shortString),
		"backup_code": tomlfile.Into(&t.BackupCode, shortString),
		"max_age":     tomlfile.Into(&t.MaxAge, tomlfile.Value.Timeout),
	})
	if t.Match == "" || t.Code == "" {
		v.Problem("", "a type needs both match and code")
	}
	return t
}

// checkFolders refuses a layout in which one file could be sent, moved or pruned twice over.
func (l *loader) checkFolders(s *Sender, v tomlfile.Value) {
	// Letter case is ignored, as Windows does.
	holds := func(owner *Sender, path string) bool {
		return owner.Archive != "" && slices.ContainsFunc(ArchiveFolders, func(folder string) bool {
			const end = string(filepath.Separator)
			return strings.HasPrefix(strings.ToLower(path)+end, strings.ToLower(filepath.Join(owner.Archive, folder))+end)
		})
	}
	if holds(s, s.Inbox) {
		v.Problem("the sender moves files there itself; put the inbox beside them", "the inbox is in one of the archive's folders (%s)", strings.Join(ArchiveFolders, ", "))
	}
	for _, own := range []string{l.Dir, filepath.Dir(l.Log), filepath.Dir(l.State), filepath.Dir(s.Login.Password.File)} {
		if strings.EqualFold(own, s.Inbox) {
			v.Problem("give the inbox a folder of its own", "the inbox holds the rules, log, state or password file, which would be moved to error/")
		}
	}
	for _, other := range l.Senders {
		switch {
		case strings.EqualFold(other.Inbox, s.Inbox):
			v.Problem("one sender can have several types", "send.%s has the same inbox as send.%s", s.Name, other.Name)
		case strings.EqualFold(other.Archive, s.Archive):
			v.Problem("each would send what the other left in sending/", "send.%s has the same archive as send.%s", s.Name, other.Name)
		case holds(other, s.Inbox), holds(other, s.Archive), holds(s, other.Inbox), holds(s, other.Archive):
			v.Problem("", "send.%s and send.%s overlap: one has a folder inside the other's archive", s.Name, other.Name)
		}
	}
}

// Settings lists the effective values. The types are numbered, because the first match wins.
// Of the password it shows only where it is kept.
func (s *Sender) Settings() []Setting {
	settings := []Setting{
		{"url", s.URL}, {"vhost", s.Vhost}, {"user", s.Login.User},
		{"password_file", s.Login.Password.File}, {"password_env", s.Login.Password.Env},
		{"ca_file", s.Login.CAFile}, {"cert_file", s.Login.CertFile}, {"key_file", s.Login.KeyFile},
		{"timeout", text.Duration(s.Timeout)}, {"encoding", s.Encoding},
	}
	if s.Inbox == "" {
		return settings
	}
	settle := "auto"
	if s.Settle > 0 {
		settle = text.Duration(s.Settle)
	}
	settings = append(settings, []Setting{
		{"exchange", s.Exchange}, {"routing_key", s.RoutingKey}, {"inbox", s.Inbox}, {"archive", s.Archive},
		{"sender", s.Station}, {"centre", s.Centre}, {"role", s.Role},
		{"settle", settle}, {"keep", showOptional(s.Keep)},
	}...)
	for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
		settings = append(settings, Setting{"headers." + name, fmt.Sprintf("%q", s.Headers[name])})
	}
	for i, t := range s.Types {
		key := fmt.Sprintf("type.%d.", i+1)
		settings = append(settings, Setting{key + "match", t.Match}, Setting{key + "code", t.Code},
			Setting{key + "backup_code", cmp.Or(t.BackupCode, t.Code)}, Setting{key + "max_age", showOptional(t.MaxAge)})
	}
	return settings
}

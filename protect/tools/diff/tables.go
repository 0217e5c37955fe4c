package diff

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"protect/protect/cred"
	"protect/protect/rules"
	"protect/protect/text"
)

// tables gives the settings outside the rules, by table. The top of the file is "".
// Secrets are among them, to be compared; changeOf leaves them out.
func tables(f *rules.File) map[string][]rules.Setting {
	pairs := func(texts ...string) (list []rules.Setting) {
		for kv := range slices.Chunk(texts, 2) {
			list = append(list, rules.Setting{Key: kv[0], Value: kv[1]})
		}
		return list
	}
	password := func(l cred.Login) []rules.Setting { return pairs("password", l.Password.Inline.Reveal()) }
	all := map[string][]rules.Setting{
		"": pairs("state", f.State, "log", f.Log, "max_restarts", fmt.Sprint(f.MaxRestarts), "timezone", f.Timezone.String()),
		"ssh": pairs("user", f.SSH.User, "key", f.SSH.Key, "known_hosts", f.SSH.KnownHosts, "config", f.SSH.ConfigFile,
			"password_file", f.SSH.Password.File, "timeout", text.Duration(f.SSH.Timeout)),
	}
	for name, b := range f.Brokers { // its vhost shows in the rules that take it
		all["broker."+name] = append(pairs("url", strings.Join(b.URLs, ", "), "metrics", strings.Join(b.Metrics, ", "),
			"user", b.Login.User, "password_file", b.Login.Password.File, "password_env", b.Login.Password.Env, "ca_file", b.Login.CAFile,
			"cert_file", b.Login.CertFile, "key_file", b.Login.KeyFile, "timeout", text.Duration(b.Timeout)), password(b.Login)...)
	}
	for _, n := range f.Notifiers {
		all["notify."+n.Name] = n.Settings()
	}
	for _, s := range f.Senders {
		all["send."+s.Name] = append(s.Settings(), password(s.Login)...)
	}
	return all
}

func (d *differ) file() {
	before, after := tables(d.old), tables(d.new)
	show := func(value string) string { return strings.TrimPrefix(value, d.new.Dir+string(filepath.Separator)) }
	for name, list := range after {
		if before[name] == nil {
			first := list[slices.IndexFunc(list, func(s rules.Setting) bool { return s.Value != "" })]
			if rules.TableKey(name, first.Key).Secrecy == rules.Secret {
				first.Value = ""
			}
			d.add(What{Risk: rules.Other, Key: "[" + name + "] added", New: strings.TrimSpace(first.Key + " " + show(first.Value))})
		}
	}
	for name, list := range before {
		if after[name] == nil {
			risk := rules.Lost
			if strings.HasPrefix(name, "broker.") {
				risk = rules.Other // the loss, if any, is that of its rules
			}
			d.add(What{Risk: risk, Key: "[" + name + "] removed"})
			continue
		}
		for key, value := range differences(list, after[name]) {
			d.add(changeOf(rules.TableKey(name, key), strings.TrimPrefix(name+"."+key, "."), show(value[0]), show(value[1])))
		}
	}
}

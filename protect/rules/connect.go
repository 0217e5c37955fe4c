package rules

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"protect/protect/cred"
	"protect/protect/rules/tomlfile"
)

// PasswordEnv holds the password that goes with --url and --user.
const PasswordEnv = "PROTECT_PASSWORD"

const defaultTimeout = 10 * time.Second

// Broker is a [broker.NAME] table.
type Broker struct {
	Name    string
	Line    int
	URLs    []string // of the cluster's nodes, without /api
	Metrics []string // of their metrics ports, without /metrics
	Login   cred.Login
	Vhost   string
	Timeout time.Duration
}

// SSH is the [ssh] table.
type SSH struct {
	User, Key, KnownHosts, ConfigFile string
	Password                          cred.Source
	Timeout                           time.Duration
}

func localBroker(name string) *Broker {
	return &Broker{
		Name: name, URLs: []string{"http://127.0.0.1:15672"}, Vhost: "/", Timeout: defaultTimeout,
		Login: cred.Login{User: "guest", Password: cred.Source{Inline: cred.NewSecret("guest")}},
	}
}

func (l *loader) brokers(tables tomlfile.Value) {
	for _, v := range tables.Named() {
		b := localBroker(v.Key)
		b.Line = v.Line()
		b.Login = l.withLogin(v, tomlfile.Fields{
			"url":     tomlfile.Into(&b.URLs, urlsBy(ManagementURL)),
			"metrics": tomlfile.Into(&b.Metrics, urlsBy(metricsURL)),
			"vhost":   tomlfile.Into(&b.Vhost, tomlfile.Value.Text),
			"timeout": tomlfile.Into(&b.Timeout, tomlfile.Value.Timeout),
		})
		l.Brokers[b.Name], l.brokerNames = b, append(l.brokerNames, b.Name)
	}
}

// urlsBy reads a URL or a list of them.
func urlsBy(check func(string) (string, error)) func(tomlfile.Value) []string {
	return func(v tomlfile.Value) []string {
		if len(v.Items()) == 0 {
			v.Problem("", "%s is empty", v.Key)
		}
		return tomlfile.List(v, func(item tomlfile.Value) string {
			text := item.Text()
			address, err := check(text)
			if err != nil && text != "" {
				item.Problem("", "%v", err)
			}
			return address
		})
	}
}

// metricsURL checks the address of a metrics port. The address that Prometheus is given works too.
func metricsURL(text string) (string, error) {
	address, err := ManagementURL(text)
	for _, path := range []string{"/metrics/detailed", "/metrics/per-object", "/metrics"} {
		if base, found := strings.CutSuffix(address, path); found && !strings.HasSuffix(base, ":/") {
			return base, nil
		}
	}
	return address, err
}

// ManagementURL checks the address of a management API. Pasting it from the browser or
// with /api at the end works too.
func ManagementURL(text string) (string, error) {
	address, err := brokerURL(text, "http", "https")
	if err != nil {
		return "", err
	}
	address.Fragment, address.RawQuery, address.ForceQuery = "", "", false
	return strings.TrimSuffix(strings.TrimRight(address.String(), "/"), "/api"), nil
}

// brokerURL never quotes text in its error: people put passwords there.
func brokerURL(text string, schemes ...string) (*url.URL, error) {
	if strings.Contains(text, "@") {
		return nil, errors.New("the url must not hold a user or password; give them on their own")
	}
	address, err := url.Parse(text)
	if err != nil || address.Hostname() == "" || !slices.Contains(schemes, address.Scheme) {
		return nil, fmt.Errorf("the url must look like %s://HOST:PORT", strings.Join(schemes, "://HOST:PORT or "))
	}
	return address, nil
}

// withLogin reads a table that has the credential and TLS keys besides the fields given.
func (l *loader) withLogin(v tomlfile.Value, fields tomlfile.Fields) cred.Login {
	login := cred.Login{User: "guest"}
	maps.Copy(fields, l.secret("password", &login.Password))
	maps.Copy(fields, tomlfile.Fields{
		"user":      tomlfile.Into(&login.User, tomlfile.Value.Text),
		"ca_file":   l.loginFile(&login.CAFile, &login.CAOrigin),
		"cert_file": l.loginFile(&login.CertFile, &login.CertOrigin),
		"key_file":  l.loginFile(&login.KeyFile, &login.KeyOrigin),
	})
	v.Read(fields)
	if (login.CertFile == "") != (login.KeyFile == "") {
		v.Problem("", "cert_file and key_file go together")
	}
	switch {
	case login.Password.IsSet():
	case login.User == "guest":
		login.Password.Inline = cred.NewSecret("guest")
	default:
		v.Problem("add password_file, password_env or password", "user %q has no password", login.User)
	}
	return login
}

func (l *loader) ssh(v tomlfile.Value) {
	v.Read(tomlfile.Fields{
		"user":          tomlfile.Into(&l.SSH.User, tomlfile.Value.Text),
		"key":           tomlfile.Into(&l.SSH.Key, l.localPath),
		"known_hosts":   tomlfile.Into(&l.SSH.KnownHosts, l.localPath),
		"config":        tomlfile.Into(&l.SSH.ConfigFile, l.localPath),
		"password_file": l.secret("password", &l.SSH.Password)["password_file"],
		"timeout":       tomlfile.Into(&l.SSH.Timeout, tomlfile.Value.Timeout),
	})
}

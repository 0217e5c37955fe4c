package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"protect/protect/text"
)

// target is a server with the ssh config applied.
type target struct {
	user, host, port string
	alias            string // the host as the rule names it
	settings
	undecided string // a line that restricts the login, and may or may not apply
}

func (t target) address() string { return net.JoinHostPort(t.host, t.port) }

// resolve reads [user@]host[:port]. Its user beats the argument, which beats the config's.
func (d *dialer) resolve(server, user string) (target, error) {
	directives, err := d.sshConfig()
	if err != nil {
		return target{}, err
	}
	t := target{alias: server, settings: settings{}}
	if at := strings.LastIndex(server, "@"); at >= 0 {
		user, t.alias = server[:at], server[at+1:]
	}
	if host, port, err := net.SplitHostPort(t.alias); err == nil {
		t.alias = host
		t.settings["port"] = []string{port}
	}
	t.alias = strings.Trim(t.alias, "[]")
	if user != "" {
		t.settings["user"] = []string{user}
	}
	t.configure(directives)
	port, err := strconv.ParseUint(cmp.Or(t.get("port"), "22"), 10, 16)
	if err != nil || port == 0 || t.alias == "" {
		return target{}, errors.New("not a valid [user@]host[:port]")
	}
	t.port = fmt.Sprint(port)
	t.user = cmp.Or(t.get("user"), d.User, localUser())
	return t, nil
}

const ownConfig = "or name another file as config in [ssh]"

// checkSupported refuses a server for which the ssh config asks for something that is not done here.
func (t target) checkSupported() error {
	if t.undecided != "" {
		return text.Hint(fmt.Errorf("protect cannot tell whether this line of the ssh config applies: %s", text.Printable(t.undecided)),
			"it depends on a Match test such as exec, on CanonicalDomains or on a token; "+
				"give the setting earlier in a Host block, %s", ownConfig)
	}
	if t.isSet("knownhostscommand") {
		return text.Hint(errors.New("the ssh config gives it a KnownHostsCommand, which protect does not run"),
			"put its key into known_hosts and give it KnownHostsCommand none, %s", ownConfig)
	}
	return nil
}

// jumps returns the hosts to go through, nearest first.
func (t target) jumps() ([]string, error) {
	if t.isSet("proxycommand") {
		return nil, text.Hint(errors.New("the ssh config gives it a ProxyCommand, which protect does not run"),
			"use ProxyJump, %s", ownConfig)
	}
	if !t.isSet("proxyjump") {
		return nil, nil
	}
	list, err := t.expand(t.get("proxyjump"))
	return strings.Split(strings.ReplaceAll(list, "ssh://", ""), ","), err
}

// Addresses returns, for each server, the host names and IP addresses under which the
// broker may list its consumers. It asks the ssh config and DNS, and logs in nowhere.
func Addresses(ctx context.Context, config Config, servers []string) map[string][]string {
	ctx, cancel := context.WithTimeout(ctx, config.Timeout)
	defer cancel()
	d, found := newDialer(config), map[string][]string{}
	var mu sync.Mutex
	var lookups sync.WaitGroup
	for _, server := range slices.Compact(slices.Sorted(slices.Values(servers))) {
		lookups.Go(func() {
			names := d.addresses(ctx, server)
			for i, name := range names {
				names[i] = strings.TrimSuffix(strings.ToLower(name), ".")
				if ip, err := netip.ParseAddr(name); err == nil {
					names[i] = ip.Unmap().WithZone("").String()
				}
			}
			slices.Sort(names)
			mu.Lock()
			defer mu.Unlock()
			found[server] = slices.Compact(names)
		})
	}
	lookups.Wait()
	return found
}

func (d *dialer) addresses(ctx context.Context, server string) []string {
	if server == Local {
		return ownAddresses()
	}
	t, err := d.resolve(server, d.User)
	if err != nil {
		return nil
	}
	ips, _ := net.DefaultResolver.LookupHost(ctx, t.host) // without DNS the name may still match
	return append(ips, t.host)
}

func ownAddresses() []string {
	names := []string{"localhost", "127.0.0.1", "::1"}
	if name, err := os.Hostname(); err == nil {
		names = append(names, name)
	}
	networks, _ := net.InterfaceAddrs()
	for _, network := range networks {
		ip, _, _ := strings.Cut(network.String(), "/")
		names = append(names, ip)
	}
	return names
}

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
	settings
}

func (t target) address() string { return net.JoinHostPort(t.host, t.port) }

// resolve reads [user@]host[:port]. Its user beats the argument, which beats the config's.
func (d *dialer) resolve(server, user string) (target, error) {
	directives, err := d.sshConfig()
	if err != nil {
		return target{}, err
	}
	s, alias := settings{}, server
	if at := strings.LastIndex(alias, "@"); at >= 0 {
		user, alias = alias[:at], alias[at+1:]
	}
	if host, port, err := net.SplitHostPort(alias); err == nil {
		alias, s["port"] = host, []string{port}
	}
	alias = strings.Trim(alias, "[]")
	if user != "" {
		s["user"] = []string{user}
	}
	s.apply(directives, alias)
	port, err := strconv.ParseUint(cmp.Or(s.get("port"), "22"), 10, 16)
	if err != nil || port == 0 || alias == "" {
		return target{}, errors.New("not a valid [user@]host[:port]")
	}
	return target{cmp.Or(s.get("user"), d.User, localUser()), s.hostName(alias), fmt.Sprint(port), s}, nil
}

// files returns the paths under a key, with ~ and the usual % tokens expanded.
func (t target) files(key string) (paths []string) {
	tokens := strings.NewReplacer("%%", "%", "%d", homeDir(), "%h", t.host, "%p", t.port, "%r", t.user, "%u", localUser())
	for _, path := range t.settings[key] {
		if path != "none" && path != os.DevNull {
			paths = append(paths, expandHome(tokens.Replace(path)))
		}
	}
	return paths
}

// jumps returns the hosts to go through, nearest first.
func (t target) jumps() ([]string, error) {
	if command := t.get("proxycommand"); command != "" && command != "none" {
		return nil, text.Hint(errors.New("the ssh config gives it a ProxyCommand, which protect does not run"),
			"use ProxyJump, or name another file as config in [ssh]")
	}
	if list := t.get("proxyjump"); list != "" && list != "none" {
		return strings.Split(strings.ReplaceAll(list, "ssh://", ""), ","), nil
	}
	return nil, nil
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

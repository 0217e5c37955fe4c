package rabbit

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"protect/protect/text"
)

// ErrNoMetrics means that the broker lists no metrics port, as when the plugin is off.
var ErrNoMetrics = errors.New("the broker lists no metrics port")

// CheckMetrics reports why a pass could not use the addresses in the broker's metrics key.
func (c *Client) CheckMetrics(ctx context.Context) error {
	_, err := c.scrape(ctx, c.metrics, purpose{depths: true})
	return err
}

type listener struct {
	Node, Protocol string
	Port           int
}

// FindMetrics returns a value for the metrics key: for each node, the listener that the broker lists,
// if all of them answer. It tries only the hosts of the broker's URLs and those in the nodes' names.
// A broker whose statistics are off lists no listeners.
func (c *Client) FindMetrics(ctx context.Context) (urls []string, err error) {
	about, err := get[struct {
		overview
		Listeners []listener
	}](ctx, c, nil, "overview")
	if err != nil {
		return nil, err
	}
	listeners := slices.DeleteFunc(about.Listeners, func(l listener) bool { return !strings.HasSuffix(l.Protocol, "/prometheus") })
	if len(listeners) == 0 {
		return nil, ErrNoMetrics
	}
	// Where a node has both, https comes first.
	slices.SortStableFunc(listeners, func(a, b listener) int { return strings.Compare(b.Protocol, a.Protocol) })
	nodes, err := c.members(ctx)
	if err != nil {
		return nil, err
	}
	urls = make([]string, len(nodes))
	errs := each(ctx, nodes, func(ctx context.Context, i int, n node) (err error) {
		urls[i], err = c.findPortOf(ctx, n, about.overview, c.candidates(n, listeners))
		return err
	})
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return urls, nil
}

func (c *Client) candidates(n node, listeners []listener) (addresses []string) {
	var hosts []string
	for _, management := range c.nodes {
		if address, err := url.Parse(management); err == nil {
			hosts = append(hosts, address.Hostname())
		}
	}
	if _, host, named := strings.Cut(n.Name, "@"); named {
		hosts = append(hosts, host)
	}
	for _, l := range listeners {
		scheme, _, _ := strings.Cut(l.Protocol, "/")
		for _, host := range hosts {
			address := (&url.URL{Scheme: scheme, Host: net.JoinHostPort(host, strconv.Itoa(l.Port))}).String()
			if l.Node == n.Name && !slices.Contains(addresses, address) {
				addresses = append(addresses, address)
			}
		}
	}
	return addresses
}

func (c *Client) findPortOf(ctx context.Context, n node, about overview, candidates []string) (string, error) {
	problem := text.Hint(fmt.Errorf("the node %s has no metrics port", n.Name), "rabbitmq-plugins enable rabbitmq_prometheus")
	for _, address := range candidates {
		reply, err := c.askPort(ctx, address, []string{"node_metrics"}, about.modern())
		if err == nil {
			err = reply.belongsTo(about, []node{n})
		}
		if err == nil {
			return address, nil
		}
		problem = fmt.Errorf("the metrics port of %s cannot be used: %s: %w", n.Name, address, err)
	}
	return "", problem
}

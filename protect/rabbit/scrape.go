package rabbit

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"protect/protect/text"
)

// The management API hears of a node's uptime one round of statistics after the port does.
const (
	uptimeAhead  = 2 * time.Second
	uptimeBehind = 150 * time.Second
)

// purpose is what the port is asked for.
type purpose struct{ depths, counters bool }

// readPort asks every node, once for all the vhosts that are being read at the time. It fails unless
// the replies are known to be whole, and to be from this broker.
func (c *Client) readPort(ctx context.Context, wanted purpose) (*port, error) {
	shown, err, _ := c.scrapes.Do(fmt.Sprint(wanted), func() (any, error) { return c.scrape(ctx, c.metrics, wanted) })
	return shown.(*port), err
}

func (c *Client) scrape(ctx context.Context, urls []string, wanted purpose) (*port, error) {
	about, err := c.overview(ctx)
	if err != nil {
		return nil, err
	}
	p := &port{overview: about, queues: map[place]*portQueue{}, channels: map[string]*portChannel{}}
	families := familiesFor(about, wanted)
	if families == nil {
		return p, nil
	}
	nodes, err := c.members(ctx)
	if err != nil {
		return nil, err
	}
	replies := make([]*exposition, len(urls))
	errs := each(ctx, urls, func(ctx context.Context, i int, address string) (err error) {
		replies[i], err = c.askPort(ctx, address, families, about.modern())
		if err == nil {
			err = replies[i].belongsTo(about, nodes)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", address, err)
		}
		return nil
	})
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return nil, errs[i]
	}
	if slices.ContainsFunc(replies, func(e *exposition) bool { return e.clusterID != replies[0].clusterID }) {
		return nil, errors.New("the addresses in metrics are of more than one broker")
	}
	p.counted = about.RatesMode != "none"
	for _, node := range nodes {
		i := slices.IndexFunc(replies, func(e *exposition) bool { return e.node == node.Name })
		if i < 0 {
			return nil, text.Hint(fmt.Errorf("no address in metrics is of the node %s", node.Name), "give one for each node of the cluster")
		}
		p.add(replies[i])
	}
	for _, q := range p.queues {
		if q.clear() {
			p.reported++
		}
	}
	return p, nil
}

// familiesFor names the groups of metrics to ask for; none if the port has nothing that is wanted.
func familiesFor(about overview, wanted purpose) (families []string) {
	if about.modern() && (wanted.counters || about.DisableStats) {
		families = append(families, "queue_delivery_metrics", "queue_exchange_metrics")
	}
	if about.DisableStats {
		families = append(families, "channel_metrics", "channel_queue_metrics")
	}
	if about.DisableStats && !about.modern() {
		families = append(families, "channel_queue_exchange_metrics")
	}
	if families == nil && !wanted.depths {
		return nil
	}
	return append(families, "queue_coarse_metrics", "queue_consumer_count", "node_metrics")
}

// members lists the nodes of the cluster. Each reports only its own queues and channels, so all must run.
func (c *Client) members(ctx context.Context) ([]node, error) {
	nodes, err := c.readNodes(ctx)
	if errors.Is(err, ErrDenied) {
		return nil, text.Hint(errors.New("without the monitoring tag, protect cannot see whether metrics covers every node"),
			"rabbitmqctl set_user_tags %s monitoring", c.user)
	}
	if err != nil {
		return nil, err
	}
	if len(nodes) == 0 {
		return nil, errors.New("the broker lists no nodes")
	}
	for _, node := range nodes {
		if !node.Running {
			return nil, fmt.Errorf("the node %s is not running", node.Name)
		}
	}
	return nodes, nil
}

// askPort sends no password: the port has its own, or none.
func (c *Client) askPort(ctx context.Context, address string, families []string, escaped bool) (*exposition, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	query := url.Values{"family": families}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address+"/metrics/detailed?"+query.Encode(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "text/plain")
	response, err := c.http.RoundTrip(request)
	if err != nil {
		return nil, c.unreachable(err, "the metrics port is usually 15692")
	}
	defer response.Body.Close()
	switch code := response.StatusCode; code {
	case http.StatusOK:
		return readExposition(response.Body, escaped)
	case http.StatusUnauthorized, http.StatusForbidden:
		return nil, fmt.Errorf("it asks for a password (%d), and protect sends none to a metrics port", code)
	case http.StatusNotFound, http.StatusNotAcceptable:
		return nil, text.Hint(fmt.Errorf("there are no detailed metrics here (%d)", code),
			"the port is usually 15692, and needs the plugin rabbitmq_prometheus of RabbitMQ 3.10 or later")
	default:
		return nil, fmt.Errorf("it answered %d %s", code, http.StatusText(code))
	}
}

// belongsTo compares the uptime as well as the names, which two brokers from one image share.
func (e *exposition) belongsTo(about overview, nodes []node) error {
	i := slices.IndexFunc(nodes, func(n node) bool { return n.Name == e.node })
	// Unless the cluster was given a name, each node makes one from its own.
	if i < 0 || e.node == about.Node && e.cluster != about.ClusterName {
		return fmt.Errorf("it is the port of another broker: node %q of the cluster %q", e.node, e.cluster)
	}
	lead := time.Duration(e.uptime*1000-nodes[i].Uptime) * time.Millisecond
	if nodes[i].Uptime > 0 && (lead < -uptimeAhead || lead > uptimeBehind) {
		return fmt.Errorf("it is the port of another broker: its node is also named %q, but started at another time", e.node)
	}
	return nil
}

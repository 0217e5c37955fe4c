package rabbit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"protect/protect/text"
)

// Up to this many exchanges are cheaper to ask about one by one than to list every binding.
const fewExchanges = 64

// Vhosts lists, in order, the vhosts that the user can see. It may lack permission on some of them.
func (c *Client) Vhosts(ctx context.Context) (names []string, err error) {
	query := columns("name")
	query.Set("disable_stats", "true")
	vhosts, err := get[[]struct{ Name string }](ctx, c, query, "vhosts")
	if err == nil && len(vhosts) == 0 {
		return nil, text.Hint(fmt.Errorf("user %q has permission on no vhost", c.user),
			`rabbitmqctl set_permissions -p VHOST %s "" "" ""`, c.user)
	}
	for _, vhost := range vhosts {
		names = append(names, vhost.Name)
	}
	slices.Sort(names)
	return names, err
}

// Binding leads from an exchange to a queue, or to another exchange.
type Binding struct {
	Source      string
	Destination string
	Kind        string `json:"destination_type"` // "queue" or "exchange"
	Key         string `json:"routing_key"`
}

// Bindings returns the bindings of some exchanges, and perhaps of others too.
func (c *Client) Bindings(ctx context.Context, vhost string, exchanges []string) ([]Binding, error) {
	query := columns("source", "destination", "destination_type", "routing_key")
	if len(exchanges) > fewExchanges {
		return get[[]Binding](ctx, c, query, "bindings", vhost)
	}
	lists := make([][]Binding, len(exchanges))
	errs := each(ctx, exchanges, func(ctx context.Context, i int, exchange string) (err error) {
		lists[i], err = get[[]Binding](ctx, c, query, "exchanges", vhost, exchange, "bindings", "source")
		if errors.Is(err, ErrNotFound) { // a queue may name an exchange that was never declared
			return nil
		}
		return err
	})
	return slices.Concat(lists...), errors.Join(errs...)
}

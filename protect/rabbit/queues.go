package rabbit

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"protect/protect/reading"
	"protect/protect/text"
)

// Object is a JSON object.
type Object = reading.Object

// Listable reports whether a listing can give a top-level field of a queue.
func Listable(field string) bool {
	return !slices.Contains([]string{"consumer_details", "deliveries", "incoming", "owner_pid_details"}, field)
}

func columns(names ...string) url.Values { return url.Values{"columns": {strings.Join(names, ",")}} }

// Queues lists a vhost by name, with these columns. It is one request, because pages shift
// while queues come and go.
func (c *Client) Queues(ctx context.Context, vhost string, names []string) (map[string]Object, error) {
	return c.list(ctx, vhost, columns(names...))
}

// totals lists the depths on a broker whose metrics collector is off. It wakes every idle
// queue, so it is for no other broker.
func (c *Client) totals(ctx context.Context, vhost string) (map[string]Object, error) {
	return c.list(ctx, vhost, url.Values{"disable_stats": {"true"}, "enable_queue_totals": {"true"}})
}

// Names lists a vhost's queues. It also tells what ErrNotFound means. A missing queue, a missing vhost and a queue whose
// node is down all get the same 404, but the second is an error here and the third is listed.
func (c *Client) Names(ctx context.Context, vhost string) (map[string]Object, error) {
	query := columns("name")
	query.Set("disable_stats", "true") // which makes it ten times as cheap
	return c.list(ctx, vhost, query)
}

func (c *Client) list(ctx context.Context, vhost string, query url.Values) (map[string]Object, error) {
	list, err := get[[]any](ctx, c, query, "queues", vhost) // unlike []Object, it is decoded without reflection
	if errors.Is(err, ErrNotFound) {
		return nil, text.Hint(fmt.Errorf("there is no vhost %q", vhost), "check the vhost, and the url's path prefix")
	}
	queues := make(map[string]Object, len(list))
	for _, item := range list {
		queue, _ := item.(Object)
		name, ok := queue["name"].(string)
		if !ok {
			return nil, errors.New("the reply is not a list of queues")
		}
		queues[name] = queue
	}
	return queues, err
}

// Queue returns all of one queue's JSON, or ErrNotFound.
func (c *Client) Queue(ctx context.Context, vhost, name string) (Object, error) {
	return c.queue(ctx, vhost, name, nil)
}

func (c *Client) queue(ctx context.Context, vhost, name string, query url.Values) (Object, error) {
	if name == "." || name == ".." { // the broker takes these for path segments, however they are escaped
		queues, err := c.list(ctx, vhost, query)
		if err == nil && queues[name] == nil {
			err = ErrNotFound
		}
		return queues[name], err
	}
	queue, err := get[Object](ctx, c, query, "queues", vhost, name)
	if err == nil && queue["name"] != name {
		return nil, fmt.Errorf("the reply is not about the queue %q; a proxy may be rewriting the path", name)
	}
	return queue, err
}

// Package rabbit reads RabbitMQ's management API and its metrics port. It alone knows which requests are cheapest.
package rabbit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"protect/protect/cred"
	"protect/protect/rules"
	"protect/protect/text"
)

const (
	maxReply    = 128 * text.MiB
	connections = 4
	dialTimeout = 3 * time.Second // a dead node must leave time for the next
)

// What the broker answered, as opposed to a failure to hear from it.
var (
	ErrNotFound = errors.New("not found")
	ErrDenied   = errors.New("refused")
	ErrInternal = errors.New("the broker failed")
)

// Client talks to one broker, which may be a cluster.
type Client struct {
	nodes    []string
	current  atomic.Int32 // the node to ask first
	metrics  []string     // the nodes' metrics ports
	scrapes  singleflight.Group
	user     string
	password cred.Secret
	timeout  time.Duration
	patience time.Duration   // with single requests that one listing could replace
	http     *http.Transport // used directly: it follows no redirect and no proxy
}

// New reads the login's secrets. The nodes are tried in order.
func New(nodes []string, login cred.Login, timeout time.Duration) (*Client, error) {
	password, err := login.Password.Read()
	if err != nil {
		return nil, err
	}
	config, err := login.TLS()
	if err != nil {
		return nil, err
	}
	return &Client{nodes: nodes, user: login.User, password: password, timeout: timeout, patience: time.Second, http: &http.Transport{
		DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext, TLSClientConfig: config,
		MaxIdleConnsPerHost: 2 * connections, DisableCompression: true,
	}}, nil
}

// Open reads the secrets of a broker's login. It does not connect yet.
func Open(broker *rules.Broker) (*Client, error) {
	client, err := New(broker.URLs, broker.Login, broker.Timeout)
	if err == nil {
		client.metrics = broker.Metrics
	}
	return client, err
}

// Close drops the kept connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// get decodes the reply for the path below /api, from the first node that gives one.
func get[T any](ctx context.Context, c *Client, query url.Values, path ...string) (reply T, err error) {
	target := "/api"
	for _, segment := range path {
		target += "/" + strings.ReplaceAll(url.QueryEscape(segment), "+", "%20")
	}
	if len(query) > 0 {
		target += "?" + query.Encode()
	}
	first := int(c.current.Load())
	for i := range c.nodes {
		node := (first + i) % len(c.nodes)
		var fresh T
		failure := c.decode(ctx, c.nodes[node]+target, &fresh)
		if failure == nil || errors.Is(failure, ErrNotFound) || errors.Is(failure, ErrDenied) {
			c.current.Store(int32(node))
			return fresh, failure
		}
		if errors.Is(ctx.Err(), context.Canceled) {
			return reply, ctx.Err()
		}
		c.current.CompareAndSwap(int32(node), int32((node+1)%len(c.nodes)))
		failure = fmt.Errorf("%s: %w", c.nodes[node], failure)
		if err != nil {
			failure = fmt.Errorf("%w; %w", err, failure)
		}
		err = failure
		if ctx.Err() != nil {
			break
		}
	}
	return reply, err
}

// getEach visits the objects of a listing one at a time, so that only what is kept of them takes memory.
func getEach(ctx context.Context, c *Client, query url.Values, path []string, visit func(Object)) error {
	items, err := get[[]json.RawMessage](ctx, c, query, path...)
	for _, item := range items {
		var value any
		_ = json.Unmarshal(item, &value) // it was checked as part of the listing
		object, _ := value.(Object)
		visit(object)
	}
	return err
}

func (c *Client) decode(ctx context.Context, address string, into any) error {
	reply, err := c.ask(ctx, address)
	if err != nil {
		return err
	}
	if string(reply.body) == "null" || json.Unmarshal(reply.body, into) != nil {
		return fmt.Errorf("the reply is not the management API's JSON, or was cut short (%s)", reply.contentType)
	}
	return nil
}

type answer struct {
	body        []byte
	contentType string
}

func (c *Client) ask(ctx context.Context, address string) (answer, error) {
	const port = "the management API is usually on port 15672"
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return answer{}, err
	}
	request.SetBasicAuth(c.user, c.password.Reveal())
	response, err := c.http.RoundTrip(request)
	if err != nil {
		return answer{}, c.unreachable(err, port)
	}
	defer response.Body.Close()
	var body []byte
	if response.ContentLength <= maxReply {
		body, err = io.ReadAll(io.LimitReader(response.Body, maxReply+1))
	}
	switch {
	case response.ContentLength > maxReply || len(body) > maxReply:
		return answer{}, fmt.Errorf("the reply is larger than the limit of %d MiB", maxReply/text.MiB)
	case err != nil:
		return answer{}, fmt.Errorf("the reply was cut short: %w", c.unreachable(err, port))
	case response.StatusCode != http.StatusOK:
		return answer{}, c.refusal(response, body)
	}
	return answer{body, response.Header.Get("Content-Type")}, nil
}

// unavailable is the status 503, with which a health check says what is wrong.
type unavailable struct{ body []byte }

func (unavailable) Error() string { return "it answered 503 Service Unavailable" }

func (c *Client) unreachable(err error, usualPort string) error {
	var failure *net.OpError
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return errors.New("no answer in time")
	case errors.As(err, &failure):
		return failure.Err // without the local port, which differs each time
	case strings.Contains(err.Error(), "AMQP"):
		return text.Hint(errors.New("this is the AMQP port"), "%s", usualPort)
	case strings.Contains(err.Error(), "unknown authority"):
		return text.Hint(err, "set ca_file for the broker")
	}
	return errors.New(c.password.Redact(err.Error()))
}

// refusal quotes nothing of a reply but RabbitMQ's own reason: a proxy's page may echo the request.
func (c *Client) refusal(response *http.Response, body []byte) error {
	var said struct{ Error, Reason string }
	_ = json.Unmarshal(body, &said) // any other body leaves it empty
	switch code := response.StatusCode; {
	case code == http.StatusNotFound && said.Error != "":
		return ErrNotFound
	case code == http.StatusNotFound:
		return text.Hint(errors.New("there is no management API here (404)"), "check the url's port and path prefix")
	case code == http.StatusUnauthorized && strings.Contains(said.Reason, "virtual host"):
		return text.Hint(fmt.Errorf("user %q is %w: no permission on the vhost (401)", c.user, ErrDenied),
			`rabbitmqctl set_permissions -p VHOST %s "" "" ""`, c.user)
	case code == http.StatusUnauthorized && strings.Contains(said.Reason, "management user"):
		return text.Hint(fmt.Errorf("user %q is %w: not a management user (401)", c.user, ErrDenied),
			"rabbitmqctl set_user_tags %s monitoring", c.user)
	case code == http.StatusUnauthorized || code == http.StatusForbidden:
		return text.Hint(fmt.Errorf("user %q is %w (%d)", c.user, ErrDenied, code),
			"check the user and password; guest works only on the broker's own machine")
	case code/100 == 3:
		where, err := response.Location()
		if err != nil {
			where = &url.URL{}
		}
		return text.Hint(fmt.Errorf("it redirects to %s://%s, and protect follows no redirect", where.Scheme, where.Host),
			"if that is the broker, put it in the url")
	case code == http.StatusServiceUnavailable:
		return unavailable{body}
	case code == http.StatusInternalServerError:
		return fmt.Errorf("%w (500)", ErrInternal)
	}
	return fmt.Errorf("it answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
}

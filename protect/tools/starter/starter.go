// Package starter writes a first rules file from what a broker shows. It is `protect init`.
package starter

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"protect/protect/rabbit"
	"protect/protect/reading"
	"protect/protect/rules"
	"protect/protect/rules/expr"
	"protect/protect/text"
)

// Site is what a broker showed.
type Site struct {
	Broker     *rules.Broker
	Metrics    []string
	MetricsErr error // why there are none
	Vhosts     []*Vhost
}

// Vhost is the queues of a vhost, with the bindings of their dead-letter exchanges.
type Vhost struct {
	Name string
	reading.Vhost
	Bindings []rabbit.Binding
}

const vhostsAtOnce = 4

// Look reads one vhost or, if none is given, all on which the user has permission.
func Look(ctx context.Context, broker *rules.Broker, only string) (*Site, error) {
	client, err := rabbit.Open(broker)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	names := []string{only}
	if only == "" {
		if names, err = client.Vhosts(ctx); err != nil {
			return nil, err
		}
	}
	site := &Site{Broker: broker, Vhosts: make([]*Vhost, len(names))}
	var finding sync.WaitGroup
	finding.Go(func() { site.Metrics, site.MetricsErr = findMetrics(ctx, client) })
	var running errgroup.Group
	running.SetLimit(vhostsAtOnce)
	for i, name := range names {
		running.Go(func() (err error) {
			site.Vhosts[i], err = readVhost(ctx, client, name)
			return err
		})
	}
	err = running.Wait()
	finding.Wait()
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(site.Vhosts, func(v *Vhost) bool { return v.Err == nil }) {
		return nil, text.Hint(errors.New("the user has permission on no vhost that was asked for"),
			`rabbitmqctl set_permissions -p %s %s "" "" ""`, cmp.Or(only, "VHOST"), broker.Login.User)
	}
	return site, nil
}

// findMetrics does not let a port behind a firewall hold up the rules.
func findMetrics(ctx context.Context, client *rabbit.Client) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, 6*time.Second)
	defer cancel()
	return client.FindMetrics(ctx)
}

var everything = reading.Need{
	Fields: []expr.Field{{"arguments"}}, Traits: true, Arrivals: true, Roll: true, Known: -1,
}

// readVhost fails unless the vhost was read, or is closed to the user.
func readVhost(ctx context.Context, client *rabbit.Client, name string) (v *Vhost, err error) {
	want := reading.Want{Others: true, Any: everything, Need: func(string) (reading.Need, bool) { return everything, true }}
	v = &Vhost{Name: name, Vhost: client.Read(ctx, name, want)}
	if errors.Is(v.Err, rabbit.ErrDenied) {
		return v, nil
	}
	if v.Err != nil {
		return nil, v.Err
	}
	exchanges := map[string]bool{}
	for _, queue := range v.Queues {
		if exchange, _ := setting(queue, "dead-letter-exchange").(string); exchange != "" {
			exchanges[exchange] = true
		}
	}
	v.Bindings, err = client.Bindings(ctx, name, slices.Sorted(maps.Keys(exchanges)))
	return v, err
}

// setting returns what a queue's arguments say, or else its policy.
func setting(queue reading.Queue, key string) any {
	arguments, _ := queue.JSON["arguments"].(reading.Object)
	policy, _ := queue.JSON["effective_policy_definition"].(reading.Object)
	if value := arguments["x-"+key]; value != nil {
		return value
	}
	return policy[key]
}

// canBeNamed reports whether a rules file, which drops the spaces around a value, can name the vhost.
func (v *Vhost) canBeNamed() bool { return v.Name != "" && v.Name == strings.TrimSpace(v.Name) }

package rabbit

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
)

// overview is what the management API says of the broker as a whole.
type overview struct {
	Version      string `json:"rabbitmq_version"`
	ClusterName  string `json:"cluster_name"`
	Node         string // the one that answered
	RatesMode    string `json:"rates_mode"`
	DisableStats bool   `json:"disable_stats"`
	Totals       struct {
		Queues int // in all vhosts
	} `json:"object_totals"`
	Retention struct {
		Basic []int // in seconds, for queues and channels
	} `json:"sample_retention_policies"`
}

func (c *Client) overview(ctx context.Context) (overview, error) {
	return get[overview](ctx, c, nil, "overview")
}

// modern reports whether it is RabbitMQ 4.0 or later, whose port has the counters of queues.
func (o overview) modern() bool {
	major, _, _ := strings.Cut(o.Version, ".")
	number, _ := strconv.Atoi(major)
	return number >= 4
}

// Statistics says what the management API is configured not to keep.
type Statistics struct{ NoCounters, NoDepths bool }

func (o overview) statistics() Statistics {
	return Statistics{NoCounters: o.RatesMode == "none" || o.DisableStats, NoDepths: o.DisableStats}
}

// Statistics asks the overview.
func (c *Client) Statistics(ctx context.Context) (Statistics, error) {
	about, err := c.overview(ctx)
	return about.statistics(), err
}

// node is a member of the cluster. Without statistics, only its name and whether it runs are known.
type node struct {
	Name    string
	Running bool
	Uptime  float64 // in milliseconds
	Memory  *bool   `json:"mem_alarm"`
	Disk    bool    `json:"disk_free_alarm"`
}

// readNodes needs the monitoring tag.
func (c *Client) readNodes(ctx context.Context) ([]node, error) {
	return get[[]node](ctx, c, columns("name", "running", "uptime", "mem_alarm", "disk_free_alarm"), "nodes")
}

// Alarms describes the memory and disk alarms in force. It needs the monitoring tag.
func (c *Client) Alarms(ctx context.Context) (string, error) {
	nodes, err := c.readNodes(ctx)
	if slices.ContainsFunc(nodes, func(n node) bool { return n.Running && n.Memory == nil }) {
		return c.alarmsByHealthCheck(ctx), nil
	}
	var alarms []string
	for _, node := range nodes {
		if node.Memory != nil && *node.Memory {
			alarms = append(alarms, "memory alarm on "+node.Name)
		}
		if node.Disk {
			alarms = append(alarms, "disk alarm on "+node.Name)
		}
	}
	return strings.Join(alarms, ", "), err
}

// alarmsByHealthCheck serves a broker without statistics. The check answers 503, and lists the alarms.
func (c *Client) alarmsByHealthCheck(ctx context.Context) string {
	_, err := c.ask(ctx, c.nodes[c.current.Load()]+"/api/health/checks/alarms")
	var failed unavailable
	if !errors.As(err, &failed) {
		return ""
	}
	var said struct {
		Alarms []struct{ Node, Resource string }
	}
	_ = json.Unmarshal(failed.body, &said) // a proxy's page leaves it empty
	var alarms []string
	for _, alarm := range said.Alarms {
		alarms = append(alarms, alarm.Resource+" alarm on "+alarm.Node)
	}
	return strings.Join(alarms, ", ")
}

package lint

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"protect/protect/decide"
	"protect/protect/pass"
	"protect/protect/rabbit"
	"protect/protect/reading"
	"protect/protect/rules"
	"protect/protect/text"
)

// shown is what the brokers showed, and what a first pass would make of it.
type shown struct {
	readings decide.Readings
	reports  []*decide.Report
}

// brokers reads, once, what a pass would, with every watched queue's consumers and all other names.
func (s *subject) brokers() *shown {
	if s.shown != nil {
		return s.shown
	}
	s.progress("reading " + text.Count(len(s.Brokers), "broker"))
	wants, used := decide.WantsOf(s.File, &decide.Memory{}, time.Now()), map[string]bool{}
	for place, want := range wants {
		used[place.Broker] = true
		want.Others = true
		want.Any.Roll = true
		ofPass := want.Need
		want.Need = func(name string) (reading.Need, bool) {
			need, wanted := ofPass(name)
			need.Roll = true
			need.Known = 0
			return need, wanted
		}
	}
	for name, broker := range s.Brokers {
		if !used[name] && broker.Line > 0 {
			nothing := func(string) (reading.Need, bool) { return reading.Need{}, false }
			wants[rules.Place{Broker: name, Vhost: broker.Vhost}] = &reading.Want{Others: true, Need: nothing}
		}
	}
	readings := pass.Read(s.ctx, s.File, wants)
	s.shown = &shown{readings, decide.Pass(s.File, &decide.Memory{}, readings, time.Now()).Reports}
	return s.shown
}

// tryVhosts gives a line for each vhost that fails, and one for the others of a broker.
func tryVhosts(s *subject) (problems []Problem) {
	readings := s.brokers().readings
	for _, name := range slices.Sorted(maps.Keys(s.Brokers)) {
		var vhosts []string
		queues := 0
		for _, place := range slices.SortedFunc(maps.Keys(readings), rules.Place.Compare) {
			switch vhost := readings[place]; {
			case place.Broker != name:
			case vhost.Err != nil:
				problems = append(problems, tried("broker."+name, vhost.Err, ""))
			default:
				vhosts = append(vhosts, place.Vhost)
				queues += len(vhost.Queues)
			}
		}
		where := text.Count(len(vhosts), "vhost")
		if len(vhosts) == 1 {
			where = "vhost " + vhosts[0]
		}
		if len(vhosts) > 0 {
			problems = append(problems, tried("broker."+name, nil, text.Count(queues, "queue")+" in "+where))
		}
	}
	return problems
}

// broker is one of which some vhost could be read.
type broker struct {
	*rules.Broker
	client *rabbit.Client
	vhosts []*reading.Vhost
}

// eachBroker makes a check of one for a single broker. Of one that cannot be read, tryVhosts has said enough.
func eachBroker(find func(*subject, broker) []Problem) func(*subject) []Problem {
	return func(s *subject) (problems []Problem) {
		read := map[string][]*reading.Vhost{}
		for place, vhost := range s.brokers().readings {
			if vhost.Err == nil {
				read[place.Broker] = append(read[place.Broker], vhost)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(read)) {
			client, err := rabbit.Open(s.Brokers[name])
			if err != nil {
				problems = append(problems, tried("broker."+name, err, ""))
				continue
			}
			for _, p := range find(s, broker{s.Brokers[name], client, read[name]}) {
				p.Subject = "broker." + name
				problems = append(problems, p)
			}
			client.Close()
		}
		return problems
	}
}

func doubt(hint, format string, args ...any) []Problem {
	return []Problem{{Severity: Warning, Text: fmt.Sprintf(format, args...), Hint: hint}}
}

func tryNodes(s *subject, b broker) []Problem {
	if len(b.URLs) == 1 {
		return nil
	}
	errs := make([]error, len(b.URLs))
	var nodes sync.WaitGroup
	for i := range b.URLs {
		nodes.Go(func() {
			if node, err := rabbit.New(b.URLs[i:i+1], b.Login, b.Timeout); err == nil {
				_, errs[i] = node.Statistics(s.ctx)
				node.Close()
			}
		})
	}
	nodes.Wait()
	if err := errors.Join(errs...); err != nil {
		return doubt("", "not every node answers: %s", text.OneLine(err))
	}
	return nil
}

func tryAlarms(s *subject, b broker) []Problem {
	alarms, err := b.client.Alarms(s.ctx)
	switch {
	case errors.Is(err, rabbit.ErrDenied):
		return doubt("rabbitmqctl set_user_tags "+b.Login.User+" monitoring",
			"without the monitoring tag, one hung consumer beside a working one is not noticed")
	case alarms != "":
		return doubt("", "%s, so publishers are blocked", alarms)
	}
	return nil
}

// tryMetrics tries the key, or suggests it. A port that fails is an error, since a pass would alert on it.
func tryMetrics(s *subject, b broker) []Problem {
	if len(b.Metrics) > 0 {
		if err := b.client.CheckMetrics(s.ctx); err != nil {
			return []Problem{tried("", fmt.Errorf("metrics cannot be used: %w", err), "")}
		}
		return []Problem{tried("", nil, "the metrics port answers for every node")}
	}
	urls, err := b.client.FindMetrics(s.ctx)
	if err != nil {
		return nil // a broker need not have one
	}
	for i, address := range urls {
		urls[i] = strconv.Quote(address)
	}
	value := strings.Join(urls, ", ")
	if len(urls) > 1 {
		value = "[" + value + "]"
	}
	hint := fmt.Sprintf("add metrics = %s to [broker.%s]", value, b.Name)
	return []Problem{{Severity: Fine, Text: "it has a metrics port, which would make a pass faster", Hint: hint}}
}

func tryCounters(s *subject, b broker) []Problem {
	statistics, _ := b.client.Statistics(s.ctx) // tryVhosts has reported a broker that fails
	lacksThem := func(v *reading.Vhost) bool { return v.NoCounters || v.Fault != nil }
	portHasThem := len(b.Metrics) > 0 && !slices.ContainsFunc(b.vhosts, lacksThem)
	hint := "set management.rates_mode = basic in rabbitmq.conf"
	switch {
	case statistics.NoDepths && portHasThem:
		return doubt("", "its statistics are off, and the metrics port does not say on which server a consumer runs")
	case !statistics.NoCounters:
		return nil
	case statistics.NoDepths && len(b.Metrics) == 0:
		hint = `its statistics are off, but its metrics port has the counters: add metrics = "http://HOST:15692"`
	case statistics.NoDepths:
		hint = ""
	}
	return doubt(hint, "it keeps no counters, so work cannot be seen: a hung consumer raises an alert but is not restarted, "+
		"and silence cannot be told")
}

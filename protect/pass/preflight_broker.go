package pass

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"protect/protect/decide"
	"protect/protect/journal"
	"protect/protect/rabbit"
	"protect/protect/reading"
	"protect/protect/rules"
	"protect/protect/text"
)

// QueueNames lists the queues in places, on the brokers of file.
func QueueNames(ctx context.Context, file *rules.File, places []rules.Place) (ids []rules.ID, err error) {
	for _, place := range places {
		var queues map[string]rabbit.Object
		client, err := rabbit.Open(file.Brokers[place.Broker])
		if err == nil {
			queues, err = client.Names(ctx, place.Vhost)
			client.Close()
		}
		if err != nil {
			return nil, fmt.Errorf("broker %s: %w", place.Broker, err)
		}
		for name := range queues {
			ids = append(ids, place.ID(name))
		}
	}
	return ids, nil
}

// tryBrokers reads what a pass would, and the names of all other queues there too.
func tryBrokers(ctx context.Context, file *rules.File) (decide.Readings, []Trial) {
	wants, used := decide.WantsOf(file, &decide.Memory{}, time.Now()), map[string]bool{}
	for place, want := range wants {
		want.Others = true
		used[place.Broker] = true
	}
	for name, broker := range file.Brokers {
		if !used[name] && broker.Line > 0 {
			nothing := func(string) (reading.Need, bool) { return reading.Need{}, false }
			wants[rules.Place{Broker: name, Vhost: broker.Vhost}] = &reading.Want{Others: true, Need: nothing}
		}
	}
	snapshots := Read(ctx, file, wants)
	var trials []Trial
	asked := map[string]bool{}
	for _, place := range slices.SortedFunc(maps.Keys(snapshots), rules.Place.Compare) {
		s := snapshots[place]
		trials = append(trials, trial("broker."+place.Broker, s.Err, text.Count(len(s.Queues), "queue")+" in vhost "+place.Vhost))
		if s.Err == nil && !asked[place.Broker] {
			asked[place.Broker] = true
			trials = append(trials, shortcomings(ctx, file.Brokers[place.Broker])...)
		}
	}
	return snapshots, trials
}

// shortcomings finds what a pass can work without, at a cost.
func shortcomings(ctx context.Context, broker *rules.Broker) (trials []Trial) {
	client, err := rabbit.Open(broker)
	if err != nil {
		return nil // the reading has said so
	}
	defer client.Close()
	doubt := func(text string) {
		trials = append(trials, Trial{Grade: Doubted, Subject: "broker." + broker.Name, Text: text})
	}
	if alarms, err := client.Alarms(ctx); errors.Is(err, rabbit.ErrDenied) {
		doubt("without the monitoring tag, one hung consumer beside a working one is not noticed\nhint: rabbitmqctl set_user_tags " + broker.Login.User + " monitoring")
	} else if alarms != "" {
		doubt(alarms)
	}
	if statistics, _ := client.Statistics(ctx); statistics.NoCounters {
		doubt("it keeps no counters: only a falling depth shows progress, and silence cannot be told")
	}
	errs := make([]error, len(broker.URLs))
	var nodes sync.WaitGroup
	for i := range broker.URLs {
		nodes.Go(func() {
			if node, err := rabbit.New(broker.URLs[i:i+1], broker.Login, broker.Timeout); err == nil {
				_, errs[i] = node.Statistics(ctx)
				node.Close()
			}
		})
	}
	nodes.Wait()
	if err := errors.Join(errs...); err != nil {
		doubt("not every node answers: " + text.OneLine(err))
	}
	return trials
}

// tryQueues holds the rules against the queues that exist, where the broker could be read.
func tryQueues(file *rules.File, snapshots decide.Readings, reports []*decide.Report) (trials []Trial) {
	var missing, unknown, idle, uncovered []string
	name := func(id rules.ID) string {
		if len(snapshots) > 1 {
			return id.String()
		}
		return id.Name
	}
	judged, used := 0, map[*rules.Rule]bool{}
	for _, r := range reports {
		i := slices.IndexFunc(r.Findings, func(f decide.Finding) bool { return f.Kind == journal.Unknown })
		switch {
		case snapshots[r.ID.Place].Err != nil:
		case r.Verdict == journal.Missing:
			missing = append(missing, fmt.Sprintf("line %d: %s", r.Line, name(r.ID)))
		case i >= 0:
			unknown = append(unknown, fmt.Sprintf("line %d: %s: %s", r.Line, name(r.ID), strings.ReplaceAll(r.Findings[i].Reason, "\n", " ")))
		default:
			judged++
		}
	}
	for place, s := range snapshots {
		for queue := range s.Queues {
			r := file.RuleFor(place.ID(queue))
			if used[r] = true; r == nil {
				uncovered = append(uncovered, text.Printable(name(place.ID(queue))))
			}
		}
	}
	slices.Sort(uncovered)
	for _, r := range file.Rules {
		if r.Enabled && r.Match != "" && !used[r] && snapshots[r.Place].Err == nil {
			idle = append(idle, fmt.Sprintf("line %d: %s", r.Line, r.Match))
		}
	}
	if judged > 0 {
		trials = append(trials, Trial{Grade: Works, Subject: "queues", Text: fmt.Sprint(judged, " watched")})
	}
	for _, t := range []Trial{
		{Failed, "queues", "named by a rule, but missing", missing},
		{Failed, "queues", "cannot be judged", unknown},
		{Doubted, "queues", "covered by no rule", uncovered},
		{Doubted, "patterns", "with no queue, so their scripts were not checked", idle},
	} {
		if t.Text = fmt.Sprint(len(t.Details), " ", t.Text); len(t.Details) > 0 {
			trials = append(trials, t)
		}
	}
	return trials
}

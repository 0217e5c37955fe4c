package decide

import (
	"slices"
	"time"

	"protect/protect/reading"
	"protect/protect/rules"
	"protect/protect/rules/expr"
)

// What is remembered is asked for again now and then.
const (
	rollEvery   = 15 * time.Minute // one consumer may have taken another's place, leaving their number the same
	traitsEvery = time.Hour        // a policy may have changed
)

// Wants is what a pass wants from each vhost.
type Wants map[rules.Place]*reading.Want

// WantsOf says what Pass will need to see. Memory must not change until the brokers have been read.
func WantsOf(file *rules.File, memory *Memory, now time.Time) Wants {
	wants, needs := Wants{}, make(map[*rules.Rule]reading.Need, len(file.Rules))
	upstreams := map[rules.ID]bool{} // no Name stands for any queue there
	for _, r := range file.Rules {
		if !r.Enabled {
			continue
		}
		needs[r] = needOf(r)
		wants.add(r.ID(r.Queue), needs[r])
		if upstream := r.Upstream; upstream.Name != "" {
			if r.Match != "" {
				upstream.Name = ""
			}
			upstreams[upstream] = true
			wants.add(upstream, reading.Need{Arrivals: true})
		}
	}
	clock := memory.Clock + Stamp(max(0, now.Unix()-memory.Wall.Unix()))
	for place, want := range wants {
		slices.Sort(want.Names)
		want.Names = slices.Compact(want.Names)
		want.Busy = memory.Queues.busy(place)
		want.Need = func(name string) (reading.Need, bool) {
			id := place.ID(name)
			r := file.RuleFor(id)
			need, watched := needs[r]
			if m := memory.Queues.get(id); m != nil && watched {
				need = m.refine(need, r, clock, memory.Clock)
			}
			isUpstream := upstreams[id] || upstreams[place.ID("")]
			need.Arrivals = need.Arrivals || isUpstream
			return need, watched || isUpstream
		}
	}
	return wants
}

// add asks for a queue by name or, without one, for any.
func (wants Wants) add(id rules.ID, need reading.Need) {
	if wants[id.Place] == nil {
		wants[id.Place] = &reading.Want{}
	}
	want := wants[id.Place]
	if id.Name == "" {
		want.Others = true
	} else {
		want.Names = append(want.Names, id.Name)
	}
	all := &want.Any
	all.Fields = withFields(all.Fields, need.Fields)
	all.BusyFields = withFields(all.BusyFields, need.BusyFields)
	all.Whole = all.Whole || need.Whole
	all.Traits = all.Traits || need.Traits
	all.Arrivals = all.Arrivals || need.Arrivals
	all.Work = all.Work || need.Work
	all.Roll = all.Roll || need.Roll
}

// withFields adds whole top-level fields: the broker changes the shape of an object that it filters.
func withFields(fields, more []expr.Field) []expr.Field {
	for _, field := range more {
		if !slices.ContainsFunc(fields, func(known expr.Field) bool { return known[0] == field[0] }) {
			fields = append(fields, field[:1])
		}
	}
	return fields
}

// needOf is what a rule needs of a queue of which nothing is known.
func needOf(r *rules.Rule) reading.Need {
	need := reading.Need{
		Work: true, Traits: r.Match != "", Arrivals: watchesFlow(r) && r.Arrivals == nil,
		Roll: len(r.Servers) > 0, Known: -1,
	}
	for _, e := range r.Expressions() {
		switch {
		case e.Key == "when" && r.DefaultWhen():
		case e.Key == "progress" && len(misspeltFields(e.Expr)) == 0:
			need.BusyFields = withFields(need.BusyFields, e.Fields)
		default:
			need.Fields = withFields(need.Fields, e.Fields)
		}
		need.Whole = need.Whole || e.ReadsAll
	}
	return need
}

// refine leaves out what is remembered, and asks for the past where a restart may soon depend on it.
func (m *queueMemory) refine(need reading.Need, r *rules.Rule, now, before Stamp) reading.Need {
	if now.period(traitsEvery) == before.period(traitsEvery) && (m.Lasting || m.Temporary) {
		need.Traits = false
	}
	if now.period(rollEvery) == before.period(rollEvery) {
		need.Known = m.Roll.Count
	}
	still := m.Work.Still
	for _, h := range m.Holds {
		if h.Still != 0 && (still == 0 || h.Still < still) {
			still = h.Still
		}
	}
	if r.AutoFor && still != 0 && m.Pace.Sampled < still && now.since(still) >= shortestPause {
		need.Past = reading.OwnPast
	}
	return need
}

package diff

import (
	"cmp"
	"slices"
	"strings"

	"protect/protect/rules"
)

// maxOverlaps bounds the pairs of patterns that are looked at for queues that change hands.
const maxOverlaps = 2_000_000

func label(r *rules.Rule) string { return "match " + r.Match }

func matchRules(file *rules.File) (inOrder []*rules.Rule, byText map[rules.ID]*rules.Rule) {
	byText = map[rules.ID]*rules.Rule{}
	for _, r := range file.Rules {
		if r.Match != "" && byText[r.ID(r.Match)] == nil {
			inOrder, byText[r.ID(r.Match)] = append(inOrder, r), r
		}
	}
	return inOrder, byText
}

func (d *differ) patterns() {
	olds, oldByText := matchRules(d.old)
	news, newByText := matchRules(d.new)
	becomes, was := map[*rules.Rule]*rules.Rule{}, map[*rules.Rule]*rules.Rule{}
	for text, places := range d.placesOf(func(r *rules.Rule) string { return r.Match }) {
		pairs := make([]pair, len(places))
		for i, place := range places {
			pairs[i] = pair{oldByText[place.ID(text)], newByText[place.ID(text)]}
		}
		for _, p := range moves(pairs) {
			if p.old != nil && p.new != nil {
				becomes[p.old], was[p.new] = p.new, p.old
			}
		}
	}
	// The queues of a pattern that went, or came, are compared under one that covers them all.
	inOld, inNew := d.old.Covering(), d.new.Covering()
	var order []*rules.Rule
	for _, r := range olds {
		if now := becomes[r]; now != nil {
			d.addRule(label(r), d.rule(pair{r, now}, "")...)
			order = append(order, now)
		} else if inOld(r) == r { // else it never applied
			d.replaced(r, pair{r, inNew(r)}, "pattern removed")
		}
	}
	for _, r := range news {
		if was[r] == nil && inNew(r) == r {
			d.replaced(r, pair{inOld(r), r}, "pattern added")
		}
	}
	rank := map[*rules.Rule]int{}
	for i, r := range order {
		rank[r] = i + 1
	}
	d.overtaken(news, rank)
	d.reordered(order, slices.DeleteFunc(news, func(r *rules.Rule) bool { return was[r] == nil }))
}

func (d *differ) replaced(r *rules.Rule, p pair, statement string) {
	list := d.rule(p, "")
	if len(list) == 0 {
		list = []What{{Risk: rules.Other, Key: statement}} // another pattern may get, or have had, some of its queues
	}
	d.addRule(label(r), list...)
}

func (d *differ) reordered(before, after []*rules.Rule) {
	byPlace := func(a, b *rules.Rule) int { return a.Compare(b.Place) }
	slices.SortStableFunc(before, byPlace)
	slices.SortStableFunc(after, byPlace)
	for i, r := range after {
		if before[i] != r {
			d.addRule(label(r), What{Risk: rules.Target, Key: "patterns are in another order, and the first that matches wins"})
		}
	}
}

// overtaken reports patterns that now stand above an old one whose queues they may take. rank
// numbers the patterns that were there before, in their old order.
func (d *differ) overtaken(news []*rules.Rule, rank map[*rules.Rule]int) {
	left, lowestBelow := maxOverlaps, len(news)+1
	for i, r := range slices.Backward(news) {
		now := cmp.Or(rank[r], len(news)+1)
		overtakes := now > lowestBelow
		if lowestBelow = min(lowestBelow, now); !overtakes || left < 0 {
			continue
		}
		left -= len(news) - i
		for _, later := range news[i+1:] {
			overlap := strings.HasPrefix(r.Prefix(), later.Prefix()) || strings.HasPrefix(later.Prefix(), r.Prefix())
			if !overlap || later.Place != r.Place || !later.Enabled || rank[later] == 0 || rank[later] > now {
				continue
			}
			left -= 100
			what := What{Risk: rules.Target, Key: "a pattern may now take queues from one below it"}
			if !r.Enabled || slices.ContainsFunc(d.rule(pair{later, r}, ""), func(w What) bool { return w.Risk == rules.Lost }) {
				what.Risk = rules.Lost
			}
			d.addRule(label(r), what)
		}
	}
}

package starter

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"protect/protect/rabbit"
	"protect/protect/reading"
)

// role is what a queue is for. In doubt it is work, which is watched the most closely.
type role int

const (
	work role = iota
	temporary
	deadLetter
	delay
	stream
)

// queue is what the rules are made from.
type queue struct {
	name   string
	tokens []token
	role   role
	peers  []string // the addresses of its consumers
}

// What clients and plugins call the queues that they make for one connection or subscription.
var clientPatterns = []string{
	`amq\.gen-.*`, `.*\.pidbox`, `celeryev\..*`, `mqtt-subscription-.*`, `stomp-subscription-.*`,
	`spring\.gen-.*`, `.*\.anonymous\..*`,
}

var (
	madeByClient = regexp.MustCompile(`^(` + strings.Join(clientPatterns, "|") + `)$`)

	deadWords     = []string{"dlq", "dlx", "dead", "deadletter", "deadletters", "parkinglot", "poison", "unroutable", "死信"}
	lastDeadWords = []string{"error", "errors", "failed", "skipped", "parked", "parking"} // elsewhere they may name work
	delayWords    = []string{"delay", "delayed", "retry", "retries", "wait", "backoff", "ttl", "延迟", "延时", "重试"}
)

// queuesOf gives each queue of a vhost its role, and returns them by name.
func queuesOf(v *Vhost) (queues []*queue) {
	routes := routesOf(v.Bindings)
	getsDeadLetters := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(v.Queues)) {
		shown := v.Queues[name]
		q := &queue{name: name, tokens: tokenize(name)}
		for _, consumer := range shown.Consumers {
			q.peers = append(q.peers, consumer.Peer)
		}
		q.role = ownRole(q, shown)
		queues = append(queues, q)
		if q.role != delay { // what leaves a delay queue goes back to work
			for _, target := range routes.deadLettersOf(shown) {
				getsDeadLetters[target] = true
			}
		}
	}
	for _, q := range queues {
		shown := v.Queues[q.name]
		onlyDeadLetters := getsDeadLetters[q.name] && !traitsOf(shown).DeadLetters && countersOf(shown).Published == 0
		if q.role == work && !isConsumed(shown) && (onlyDeadLetters || q.isNamedDead(shown)) {
			q.role = deadLetter
		}
	}
	return queues
}

// ownRole is the role that shows without a look at other queues. A queue that is merely not durable
// is no temporary one: several clients declare all their queues so.
func ownRole(q *queue, shown reading.Queue) role {
	traits := traitsOf(shown)
	switch {
	case shown.Stream:
		return stream
	case shown.JSON["exclusive"] == true || shown.JSON["auto_delete"] == true || madeByClient.MatchString(q.name):
		return temporary
	case traits.DeadLetters && !isConsumed(shown) && (traits.MessageTTL || q.hasWord(delayWords)):
		return delay
	case setting(shown, "expires") != nil && (shown.JSON["durable"] != true || slices.ContainsFunc(q.tokens, token.isID)):
		return temporary // a policy may give every queue an expiry, so that alone says too little
	}
	return work
}

func traitsOf(q reading.Queue) *reading.Traits     { return cmp.Or(q.Traits, &reading.Traits{}) }
func countersOf(q reading.Queue) *reading.Counters { return cmp.Or(q.Counters, &reading.Counters{}) }

// isConsumed reports whether a queue has or had a consumer. A person's look at a message is a fetch.
func isConsumed(q reading.Queue) bool {
	counters := countersOf(q)
	return q.Subscribed > 0 || counters.Acked > 0 || counters.Delivered > counters.Fetched
}

func (q *queue) hasWord(words []string) bool {
	return slices.ContainsFunc(q.tokens, func(t token) bool { return t.isOneOf(words) })
}

// isNamedDead believes a word such as "error" only if the broker says that there is no consumer.
func (q *queue) isNamedDead(shown reading.Queue) bool {
	endsSo := len(q.tokens) > 0 && q.tokens[len(q.tokens)-1].isOneOf(lastDeadWords)
	return q.hasWord(deadWords) || endsSo && shown.Subscribed == 0
}

// routes holds the bindings by exchange and key.
type routes struct {
	bindings map[string]map[string][]rabbit.Binding
	followed map[route]bool
}

// route is where a queue sends its dead letters. Without a key, they keep their own, so any binding may take them.
type route struct {
	exchange, key string
	hasKey        bool
}

func routesOf(bindings []rabbit.Binding) routes {
	r := routes{bindings: map[string]map[string][]rabbit.Binding{}, followed: map[route]bool{}}
	for _, b := range bindings {
		if r.bindings[b.Source] == nil {
			r.bindings[b.Source] = map[string][]rabbit.Binding{}
		}
		r.bindings[b.Source][b.Key] = append(r.bindings[b.Source][b.Key], b)
	}
	return r
}

// deadLettersOf returns the queues that get a queue's dead letters, unless an earlier call has.
func (r routes) deadLettersOf(q reading.Queue) []string {
	exchange, deadLetters := setting(q, "dead-letter-exchange").(string)
	key, hasKey := setting(q, "dead-letter-routing-key").(string)
	switch {
	case !deadLetters:
		return nil
	case exchange == "":
		return []string{key}
	}
	return r.follow(route{exchange, key, hasKey})
}

// follow takes the bindings with the route's key. If there are none, the exchange is a fanout or has
// wildcards, and it takes those that could apply.
func (r routes) follow(to route) (queues []string) {
	byKey := r.bindings[to.exchange]
	taken := byKey[to.key]
	if !to.hasKey || taken == nil {
		to.key = ""
		taken = nil
	}
	if r.followed[to] {
		return nil
	}
	r.followed[to] = true
	if taken == nil {
		for key, bindings := range byKey {
			if !to.hasKey || key == "" || strings.ContainsAny(key, "*#") {
				taken = append(taken, bindings...)
			}
		}
	}
	for _, b := range taken {
		if b.Kind == "queue" {
			queues = append(queues, b.Destination)
		}
	}
	return queues
}

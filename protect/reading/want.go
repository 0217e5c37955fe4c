// Package reading is the language between decide and rabbit: what is wanted from a broker, and
// what the broker showed. It does no I/O.
package reading

import "protect/protect/rules/expr"

// Want is what is wanted from one vhost.
type Want struct {
	Names  []string // queues that are wanted by name
	Others bool     // Need may want others too, so all names must be found

	// Any is the union of all that Need may return, so that a listing can be asked for before
	// the names are known. Its Fields, BusyFields, Whole, Traits, Arrivals, Work and Roll count.
	Any Need

	// Need says what is wanted of a queue, if anything. A queue that is not wanted is read as
	// no more than a name. It is safe to call at any time, and always gives the same answer.
	Need func(name string) (Need, bool)

	Busy int // in how many queues messages waited at the last pass
}

// Need is what is wanted of one queue besides its state, its depth and its number of consumers.
// A queue is busy when it has messages, or when it has Fields and no consumer: its rule may then see
// a backlog in an empty queue. A stream's messages count only if it has BusyFields.
type Need struct {
	Fields     []expr.Field // of the management API's JSON, for expressions
	BusyFields []expr.Field // the same, only while it is busy
	Whole      bool         // an expression may read any field

	Traits   bool // Queue.Traits
	Arrivals bool // Ready, Held and Counters, however empty it is

	// Work asks, while it is busy, for Ready, Held and Counters, and for Traits if it has no consumer.
	// While it has messages, it also asks for Consumers with their channels and clients.
	Work bool

	// Roll asks for Consumers, without their channels, unless there are exactly Known of them.
	Roll  bool
	Known int64 // -1 if nothing is known

	Past    Past
	Explain bool // all of the above and the whole JSON, however empty it is
}

// Past says how much of the broker's samples is wanted.
type Past int

// A broker keeps a sample every 5 s for ten minutes, and one every minute for an hour.
const (
	NoPast    Past = iota
	DepthPast      // ten minutes of depths, for a person to look at, if it is busy. They have no Counters.
	OwnPast        // the queue's own numbers, if it is busy. A pass may leave some for the next.
	FullPast       // also what its consumers held and did, and however empty it is
)

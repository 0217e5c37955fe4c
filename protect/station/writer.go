package station

// writer is what the system can tell about programs that have a file open for writing.
type writer int

const (
	writerUnknown writer = iota // as on a network folder; only time shows that the file is complete
	writerAtWork
	writerGone
)

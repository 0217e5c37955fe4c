// Protect is a watchdog for RabbitMQ queues.
package main

import (
	"os"
	"runtime/debug"

	"protect/protect/cli"
)

// frugalAbove is the heap at which Go stops keeping as much garbage as it has live data. Usual
// commands stay far below it.
const frugalAbove = 1 << 30

func main() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(frugalAbove)
	}
	os.Exit(cli.Main(os.Args, os.Stdin, os.Stdout, os.Stderr))
}

// Protect is a watchdog for RabbitMQ queues.
package main

import (
	"os"

	"protect/protect/cli"
)

func main() {
	os.Exit(cli.Main(os.Args, os.Stdin, os.Stdout, os.Stderr))
}

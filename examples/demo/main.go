// Demo shows protect finding a hung consumer and restarting it over SSH.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"protect/protect/cli"
	"protect/protect/testkit/standin"
)

const (
	queue = "AGME_PQC_E.0001.0007.R001_001"

	rulesFile = `[broker.main]
url = %q
[ssh]
key = %q
known_hosts = %q
[[rule]]
queue = %q
servers = [%q]
path = "~/exec"
script = "decoder.sh"
for = "3s"
`
	// The simulated consumer is hung while the file "hung" exists.
	script = "#!/bin/sh\nrm -f hung\necho \"decoder: $1 done\"\n"
)

func main() {
	if err := demo(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func demo(out io.Writer) error {
	dir, err := os.MkdirTemp("", "protect-demo")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	server, err := standin.StartSSH(dir)
	if err != nil {
		return err
	}
	defer server.Close()
	broker := standin.StartBroker()
	defer broker.Close()
	rules, hung := filepath.Join(dir, "rules.toml"), filepath.Join(dir, "exec", "hung")
	if err := errors.Join(
		os.Mkdir(filepath.Dir(hung), 0o755),
		os.WriteFile(filepath.Join(dir, "exec", "decoder.sh"), []byte(script), 0o755),
		os.WriteFile(rules, fmt.Appendf(nil, rulesFile, broker.URL, server.Key, server.KnownHosts, queue, server.Addr), 0o644),
	); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go traffic(ctx, broker, hung)

	protect := func(after time.Duration, comment string, args ...string) int {
		time.Sleep(after)
		fmt.Fprintf(out, "\n# %s\n$ protect %s\n", comment, strings.Join(args, " "))
		return cli.Main(append([]string{"protect", "--rules", rules}, args...), nil, out, out)
	}
	fmt.Fprintln(out, "The broker and its consumer are stand-ins. protect and the SSH exchange are real.")
	protect(time.Second/2, "All is well, so a pass prints nothing.", "run")
	if err := os.WriteFile(hung, nil, 0o644); err != nil {
		return err
	}
	protect(time.Second, "The consumer hangs. A backlog alone is no reason to restart.", "run")
	protect(3500*time.Millisecond, "It has made no progress for 3 s (by default, protect learns how long to wait).", "check", queue)
	protect(0, "The next pass restarts it.", "run")
	protect(1500*time.Millisecond, "A later pass sees the effect.", "run")
	if protect(0, "Healthy again.", "check", queue) != 0 {
		return errors.New("the queue did not recover")
	}
	return nil
}

// traffic publishes 30 messages a second, and consumes them unless the consumer is hung.
func traffic(ctx context.Context, broker *standin.Broker, hung string) {
	for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		_, err := os.Stat(hung)
		broker.Update(queue, func(q *standin.Queue) {
			q.Published, q.Messages = q.Published+3, q.Messages+3
			if err != nil {
				q.Acks, q.Messages = q.Acks+q.Messages, 0
			}
			q.Consumers = []standin.Consumer{{Peer: "127.0.0.1", Held: min(q.Messages, 20), Acks: q.Acks}}
		})
	}
}

package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"protect/protect/rules/expr"
	"protect/protect/text"
	"protect/protect/tools/check"
)

func (a *app) queryCommand() *cli.Command {
	return &cli.Command{
		Name: "query", Usage: "run a jq filter on one queue's JSON", ArgsUsage: "QUEUE FILTER",
		Description: "Does what `curl …/api/queues/VHOST/QUEUE | jq FILTER` does, with no password on a command line.",
		Flags: brokerFlags(
			&cli.BoolFlag{Name: "raw-output", Aliases: []string{"r"}, Usage: "print strings without quotes", DisableDefaultText: true},
			&cli.BoolFlag{Name: "compact-output", Aliases: []string{"c"}, Usage: "print each result on one line",
				DisableDefaultText: true},
		),
		UseShortOptionHandling: true, // -rc
		Action:                 a.query,
	}
}

func (a *app) query(c *cli.Context) error {
	if err := arguments(c, 2, 2); err != nil {
		return err
	}
	filter, err := expr.Compile(c.Args().Get(1))
	if err != nil {
		return usage(fmt.Errorf("the filter is not valid jq: %w", err))
	}
	file, w, err := openQueue(c)
	if err != nil {
		return err
	}
	queue, err := check.Fetch(c.Context, file, w.ID)
	if err != nil {
		return err
	}
	outputs, failure := filter.All(queue, time.Now())
	for _, output := range outputs {
		written, err := asJQPrints(output, c.Bool("raw-output"), c.Bool("compact-output"))
		if err != nil {
			return fmt.Errorf("the filter %w", err)
		}
		lines := strings.Split(written, "\n")
		for i := range lines {
			if isTerminal(a.stdout) { // a pipe gets the exact bytes, as from jq
				lines[i] = text.Printable(lines[i])
			}
		}
		if err := a.printLines(lines...); err != nil {
			return err
		}
	}
	if failure != nil {
		return errors.New("the filter " + failure.Error())
	}
	return nil
}

func asJQPrints(value any, raw, compact bool) (string, error) {
	if written, isText := value.(string); isText && raw {
		return written, nil
	}
	oneLine, err := expr.Marshal(value)
	if err != nil || compact {
		return string(oneLine), err
	}
	var indented bytes.Buffer
	err = json.Indent(&indented, oneLine, "", "  ")
	return indented.String(), err
}

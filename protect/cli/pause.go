package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"protect/protect/decide"
	"protect/protect/pass"
	"protect/protect/rules"
	"protect/protect/rules/tomlfile"
	"protect/protect/text"
)

const targetUsage = "GLOB | --server SERVER | --all"

func targetFlags(more ...cli.Flag) []cli.Flag {
	return placeFlags(append(more, &cli.StringFlag{Name: "server", Usage: "a `SERVER`, in place of queues"}, toggle("all", "everything"))...)
}

func (a *app) pauseCommand() *cli.Command {
	return &cli.Command{
		Name: "pause", Usage: "stop restarts and alerts for maintenance", ArgsUsage: targetUsage,
		Description: "In GLOB, * and ? are wildcards; quote it. A paused server is only left out of restarts: its queues still alert.",
		Flags: targetFlags(
			&cli.StringFlag{Name: "for", Value: "1h", Usage: "the `DURATION` after which it ends by itself"},
			&cli.StringFlag{Name: "reason", Usage: "`TEXT` for the log and for status"}),
		Action: a.pause,
	}
}

func (a *app) resumeCommand() *cli.Command {
	return &cli.Command{
		Name: "resume", Usage: "end a pause", ArgsUsage: targetUsage,
		Description: "Name what was paused in the same way. --all ends every pause.",
		Flags:       targetFlags(), Action: a.resume,
	}
}

func (a *app) pause(c *cli.Context) error {
	length, err := text.ParseDuration(c.String("for"))
	if err == nil && length == 0 {
		err = errors.New("it must be more than zero")
	}
	if err != nil {
		return usage(fmt.Errorf("--for: %w", err))
	}
	file, target, err := readTarget(c)
	if err != nil {
		return err
	}
	if err := checkTarget(file, target); err != nil {
		return usage(err)
	}
	events, failure := pass.Pause(file, target, length, c.String("reason"))
	return errors.Join(failure, a.printLines(eventLines(file, events)...))
}

func (a *app) resume(c *cli.Context) error {
	file, target, err := readTarget(c)
	if err != nil {
		return err
	}
	events, failure := pass.Resume(file, target)
	if failure == nil && len(events) == 0 && target != decide.Everything {
		return usage(text.Hint(fmt.Errorf("there is no pause of %s", target), "protect status lists the pauses"))
	}
	return errors.Join(failure, a.printLines(eventLines(file, events)...))
}

func readTarget(c *cli.Context) (*rules.File, decide.Target, error) {
	target := decide.Target{Glob: c.Args().First(), Server: c.String("server"), Broker: c.String("broker"), Vhost: c.String("vhost")}
	given := c.NArg()
	if c.Bool("all") {
		target.Glob, given = "*", given+1
	}
	if c.IsSet("server") {
		given++
	}
	if given != 1 || target.Glob+target.Server == "" || target.Server != "" && target.Broker+target.Vhost != "" {
		return nil, target, usage(fmt.Errorf("usage: %s %s", c.Command.HelpName, targetUsage))
	}
	file, err := loadInForce(c)
	if err != nil {
		return nil, target, err
	}
	return file, target, checkBroker(file, target.Broker)
}

// checkTarget catches the typing error after which someone would believe that a thing is paused.
func checkTarget(file *rules.File, target decide.Target) error {
	if target.Server != "" {
		var servers []string
		for _, r := range file.Rules {
			servers = append(servers, r.Servers...)
		}
		if servers = slices.Compact(slices.Sorted(slices.Values(servers))); !slices.ContainsFunc(servers, func(s string) bool { return rules.IsServer(target.Server, s) }) {
			return text.Hint(fmt.Errorf("no rule has the server %q", target.Server), "%s", tomlfile.Suggest(target.Server, servers))
		}
		return nil
	}
	pause := decide.Pause{Target: target}
	if target.Glob == "*" || slices.ContainsFunc(file.Rules, func(r *rules.Rule) bool { return mayCover(&pause, r) }) {
		return nil
	}
	return text.Hint(fmt.Errorf("no rule watches %s", target), "names are matched whole and in their letter case; * and ? are wildcards")
}

func mayCover(pause *decide.Pause, r *rules.Rule) bool {
	if r.Match == "" {
		return pause.Covers(r.ID(r.Queue))
	}
	return pause.Covers(r.ID(pause.Glob)) && (strings.ContainsAny(pause.Glob, "*?") || r.Matches(pause.Glob))
}

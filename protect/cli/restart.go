package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"protect/protect/journal"
	"protect/protect/pass"
	"protect/protect/rules"
	"protect/protect/text"
)

func (a *app) restartCommand() *cli.Command {
	return &cli.Command{
		Name: "restart", Usage: "restart a queue's consumers now", ArgsUsage: "QUEUE",
		Description: "Runs the rule's script on its servers, whatever the verdict and the cooldown, and logs it like any other restart.",
		Flags:       placeFlags(&cli.StringFlag{Name: "server", Usage: "only on this `SERVER` of the rule"}),
		Action:      a.restart,
	}
}

func (a *app) restart(c *cli.Context) error {
	if err := arguments(c, 1, 1); err != nil {
		return err
	}
	file, err := loadInForce(c)
	if err != nil {
		return err
	}
	w, err := findQueue(c, file)
	if err != nil {
		return err
	}
	programs, err := chosenPrograms(c, file, w)
	if err != nil {
		return usage(err)
	}
	events, failure := pass.Restart(c.Context, file, w, programs, c.IsSet("server"))
	return errors.Join(failure, a.printLines(eventLines(file, events, journal.Restart, journal.RestartFailed)...))
}

func chosenPrograms(c *cli.Context, file *rules.File, w rules.Watch) ([]rules.Program, error) {
	switch {
	case w.Line == 0 || !w.Enabled:
		return nil, fmt.Errorf("no rule watches %s", w.ID)
	case w.Unsafe != nil:
		return nil, w.Unsafe
	case len(w.Servers) == 0:
		return nil, fmt.Errorf("the rule at %s:%d has no servers", file.Name, w.Line)
	}
	programs := slices.DeleteFunc(file.Programs(w), func(p rules.Program) bool {
		return c.IsSet("server") && !rules.IsServer(c.String("server"), p.Server)
	})
	if len(programs) == 0 {
		return nil, text.Hint(fmt.Errorf("%q is not a server of %s", c.String("server"), w.ID.Name), "its servers: %s", strings.Join(w.Servers, ", "))
	}
	return programs, nil
}

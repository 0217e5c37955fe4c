package cli

import (
	"io"

	"github.com/urfave/cli/v2"

	"protect/protect/tools/starter"
)

func (a *app) initCommand() *cli.Command {
	return &cli.Command{
		Name: "init", Usage: "print a first rules file for the queues of a broker",
		Description: "Only reads the broker. The rules cover every queue, restart nothing, and hold no password.\n" +
			"Save them with: protect init --url http://mq1:15672 --user monitor > rules.toml",
		Flags:  append(loginFlags(), &cli.StringFlag{Name: "vhost", Usage: "only this `VHOST`, not all that the user may see"}),
		Action: a.init,
	}
}

// init reads no rules: the shell has just emptied the file that it is to fill.
func (a *app) init(c *cli.Context) error {
	if err := arguments(c, 0, 0); err != nil {
		return err
	}
	file, err := noRules()
	if err != nil {
		return err
	}
	name, _ := onlyBroker(c, file)
	if err := useBrokerFlags(c, file, name); err != nil {
		return err
	}
	site, err := starter.Look(c.Context, file.Brokers[name], c.String("vhost"))
	if err != nil {
		return err
	}
	_, err = io.WriteString(a.stdout, starter.Rules(site))
	return err
}

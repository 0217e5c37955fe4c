package cli

import "github.com/urfave/cli/v2"

func (a *app) watchCommands() []*cli.Command {
	return []*cli.Command{
		a.initCommand(), a.runCommand(), a.listCommand(), a.checkCommand(), a.queryCommand(), a.statusCommand(),
		a.restartCommand(), a.pauseCommand(), a.resumeCommand(),
	}
}

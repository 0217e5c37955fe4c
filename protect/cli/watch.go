package cli

import "github.com/urfave/cli/v2"

func (a *app) watchCommands() []*cli.Command { return nil }

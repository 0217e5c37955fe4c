package cli

import "github.com/urfave/cli/v2"

func (a *app) historyCommands() []*cli.Command { return nil }

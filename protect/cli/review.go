package cli

import "github.com/urfave/cli/v2"

func (a *app) reviewCommands() []*cli.Command { return nil }

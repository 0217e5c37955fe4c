package cli

import "github.com/urfave/cli/v2"

func (a *app) stationCommands() []*cli.Command { return nil }

package cli

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"protect/protect/rules"
	"protect/protect/text"
	"protect/protect/tools/scenario"
)

func (a *app) testCommand() *cli.Command {
	return &cli.Command{
		Name: "test", Usage: "play scenarios against the rules, on a simulated clock", ArgsUsage: "FILE...", Action: a.test,
		Description: "The rules are --rules, else those that the scenario file names, else the usual ones.\n" +
			"Exits 1 if a scenario fails, and 2 if a file is refused.",
		Flags: []cli.Flag{rulesFlag()},
	}
}

func (a *app) test(c *cli.Context) error {
	if err := arguments(c, 1, -1); err != nil {
		return err
	}
	var lines []string
	players, played, failed := map[string]*scenario.Player{}, 0, 0
	for _, path := range c.Args().Slice() {
		file, player, err := a.openScenarios(c, path, players)
		if err != nil {
			return errors.Join(a.printLines(lines...), usage(err))
		}
		for _, s := range file.Scenarios {
			played++
			if failure := player.Play(s); failure != nil {
				failed++
				lines = append(lines, a.paint(red, "FAIL ")+text.Printable(fmt.Sprintf("%s:%d: %s", file.Name, failure.Line, s.Name)))
				for _, line := range text.Table(failure.Lines) {
					lines = append(lines, "  "+line)
				}
			}
		}
	}
	err := a.printLines(append(lines, fmt.Sprintf("%s: %d passed, %d failed", text.Count(played, "scenario"), played-failed, failed))...)
	if err == nil && failed > 0 {
		return exitCode(1)
	}
	return err
}

// openScenarios loads each rules file once, into players.
func (a *app) openScenarios(c *cli.Context, path string, players map[string]*scenario.Player) (*scenario.File, *scenario.Player, error) {
	text, err := a.readInput(path)
	if err != nil {
		return nil, nil, err
	}
	file, err := scenario.Parse(inputName(path), text)
	if err != nil {
		return nil, nil, err
	}
	rulesFile := file.Rules
	if rulesFile == "" || c.IsSet("rules") {
		if rulesFile, err = rulesPath(c); err != nil {
			return nil, nil, err
		}
	} else if !filepath.IsAbs(rulesFile) {
		rulesFile = filepath.Join(filepath.Dir(path), rulesFile)
	}
	if players[rulesFile] == nil {
		loaded, err := rules.Load(rulesFile)
		if err != nil {
			return nil, nil, err
		}
		players[rulesFile] = scenario.NewPlayer(loaded)
	}
	return file, players[rulesFile], nil
}

package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"protect/protect/rules"
	"protect/protect/rules/tomlfile"
	"protect/protect/text"
)

func (a *app) reviewCommands() []*cli.Command {
	return []*cli.Command{a.lintCommand(), a.diffCommand(), a.testCommand(), a.importCommand()}
}

func formatFlag(formats []string) cli.Flag {
	return &cli.StringFlag{Name: "format", Value: formats[0], Usage: "the `FORMAT` of the output: " + strings.Join(formats, ", ")}
}

func chosenFormat(c *cli.Context, formats []string) (string, error) {
	format := strings.ToLower(c.String("format"))
	if !slices.Contains(formats, format) {
		return "", usage(text.Hint(fmt.Errorf("there is no format %q", format), "%s", tomlfile.Suggest(format, formats)))
	}
	return format, nil
}

// readInput returns the text of a file, or of standard input for "-".
func (a *app) readInput(path string) (text string, err error) {
	if path == "-" {
		text, err = rules.ReadFrom(inputName(path), a.stdin)
	} else {
		text, err = rules.ReadText(path)
	}
	if err != nil {
		return "", usage(err)
	}
	return text, nil
}

func inputName(path string) string {
	if path == "-" {
		return "(standard input)"
	}
	return path
}

package cli

import (
	"fmt"
	"io"

	"github.com/urfave/cli/v2"
	"golang.org/x/text/encoding/htmlindex"

	"protect/protect/text"
	"protect/protect/tools/importer"
)

func (a *app) importCommand() *cli.Command {
	return &cli.Command{
		Name: "import", Usage: "print rules for the protect_messages calls of a shell script", ArgsUsage: "SCRIPT", Action: a.importScript,
		Description: "Runs nothing of the script. Exits 1 if a call could not be converted, and names its line.",
		Flags:       []cli.Flag{&cli.StringFlag{Name: "encoding", Value: "utf-8", Usage: "the script's `ENCODING`, such as gbk"}},
	}
}

func (a *app) importScript(c *cli.Context) error {
	if err := arguments(c, 1, 1); err != nil {
		return err
	}
	encoding, err := htmlindex.Get(c.String("encoding"))
	if err != nil {
		return usage(text.Hint(fmt.Errorf("unknown encoding %q", c.String("encoding")), "names are like gbk, gb18030, big5 or latin1"))
	}
	text, err := a.readInput(c.Args().First())
	if err == nil {
		text, err = encoding.NewDecoder().String(text)
	}
	if err != nil {
		return err
	}
	toml, left, err := importer.Script(inputName(c.Args().First()), text)
	if err != nil {
		return usage(err)
	}
	if _, err := io.WriteString(a.stdout, toml); err != nil || len(left) == 0 {
		return err
	}
	a.printError(left)
	return exitCode(1)
}

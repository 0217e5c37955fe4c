// Package cli holds flags, output and exit codes, with a file for each command.
package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"protect/protect/rules"
	"protect/protect/rules/tomlfile"
	"protect/protect/text"
)

// version is set by the release build.
var version string

// ownVersion falls back on what the go command recorded: a tag, or a commit's time and hash.
func ownVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version[1:]
	}
	return "dev"
}

// app is what the commands share.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
}

// Main runs one command and returns its exit code.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{stdin, stdout, stderr}
	program := a.program()
	args, command := flagsFirst(program, args)
	err := program.Run(args)
	if err == nil {
		return 0
	}
	var chosen exitCode
	if errors.As(err, &chosen) {
		return int(chosen)
	}
	a.printError(err)
	switch {
	case command == "check":
		return 3
	case command == "diff", command == "", errors.As(err, new(usageError)), errors.As(err, new(tomlfile.Problems)):
		return 2
	}
	return 1
}

func (a *app) program() *cli.App {
	commands := slices.Concat(a.watchCommands(), a.historyCommands(), a.reviewCommands(), a.stationCommands(), a.shellCommands())
	badFlag := func(c *cli.Context, err error, _ bool) error {
		return usage(text.Hint(err, "see %s --help", c.Command.HelpName))
	}
	for _, command := range commands {
		command.OnUsageError, command.HideHelpCommand = badFlag, true
	}
	return &cli.App{
		Name: "protect", HelpName: "protect", Version: ownVersion(), Commands: commands, Flags: []cli.Flag{rulesFlag()},
		Usage:  "a watchdog for RabbitMQ queues",
		Reader: a.stdin, Writer: a.stdout, ErrWriter: a.stderr,
		OnUsageError: badFlag, ExitErrHandler: func(*cli.Context, error) {},
		DisableSliceFlagSeparator: true,
		Action: func(c *cli.Context) error {
			if !c.Args().Present() {
				return errors.Join(cli.ShowAppHelp(c), exitCode(2))
			}
			return usage(text.Hint(fmt.Errorf("unknown command %q", c.Args().First()), "%s", tomlfile.Suggest(c.Args().First(), commandNames(c.App))))
		},
	}
}

func commandNames(program *cli.App) (names []string) {
	for _, command := range program.VisibleCommands() {
		names = append(names, command.Name)
	}
	return names
}

// exitCode ends a command that has already said all there is to say.
type exitCode int

func (e exitCode) Error() string { return fmt.Sprintf("exit code %d", int(e)) }

// usageError is bad usage or bad rules, as opposed to something that failed.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usage(err error) error { return usageError{err} }

// arguments checks the number of arguments; most is -1 for any number.
func arguments(c *cli.Context, least, most int) error {
	if n := c.NArg(); n < least || most >= 0 && n > most {
		return usage(errors.New(strings.TrimSpace("usage: " + c.Command.HelpName + " " + c.Command.ArgsUsage)))
	}
	return nil
}

func rulesFlag() cli.Flag {
	return &cli.StringFlag{Name: "rules", Usage: "the rules `FILE` (default: $PROTECT_RULES, ./rules.toml, " + systemRules + ")"}
}

func jsonFlag() cli.Flag { return toggle("json", "print JSON") }

func toggle(name, help string) cli.Flag {
	return &cli.BoolFlag{Name: name, Usage: help, DisableDefaultText: true}
}

const (
	localRules  = "rules.toml"
	systemRules = "/etc/protect/rules.toml"
)

var errNoRules = usage(text.Hint(errors.New("there is no rules file"),
	"name one with --rules or PROTECT_RULES, or create ./rules.toml or %s", systemRules))

// rulesPath finds the rules file.
func rulesPath(c *cli.Context) (string, error) {
	if c.IsSet("rules") && c.String("rules") == "" { // an unset shell variable must not select another file
		return "", usage(errors.New("--rules is empty"))
	}
	return searchRules(c.String("rules"))
}

func searchRules(given string) (string, error) {
	for _, path := range []string{given, os.Getenv("PROTECT_RULES")} {
		if path != "" {
			return path, nil
		}
	}
	// After sudo -u, the working folder is often one that this user cannot look into.
	if _, err := os.Lstat(localRules); !errors.Is(err, os.ErrNotExist) && !errors.Is(err, os.ErrPermission) {
		return localRules, nil
	}
	switch _, err := os.Lstat(systemRules); {
	case errors.Is(err, os.ErrNotExist):
		return "", errNoRules
	case errors.Is(err, os.ErrPermission):
		return "", usage(text.Hint(errors.New("this user may not read "+systemRules), "use sudo, join its folder's group, or name other rules with --rules"))
	}
	return systemRules, nil
}

// loadRules takes the file as it is, and never falls back: see loadInForce.
func loadRules(c *cli.Context) (*rules.File, error) {
	path, err := rulesPath(c)
	if err != nil {
		return nil, err
	}
	file, err := rules.Load(path)
	if err != nil {
		return nil, usage(err)
	}
	return file, nil
}

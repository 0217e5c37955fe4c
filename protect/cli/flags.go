package cli

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// flagsFirst rewrites a command line as PROGRAM COMMAND FLAGS -- ARGUMENTS, because
// urfave/cli stops reading flags at the first argument. It also returns the command's name.
func flagsFirst(program *cli.App, args []string) (ordered []string, name string) {
	var command *cli.Command
	var flags, plain []string
	wantsHelp := false
	for rest := args[1:]; len(rest) > 0; {
		arg := rest[0]
		rest = rest[1:]
		switch {
		case arg == "--":
			plain, rest = append(plain, rest...), nil
		case len(arg) > 1 && arg[0] == '-':
			flags = append(flags, arg)
			wantsHelp = wantsHelp || arg == "--help" || arg == "-h"
			if !takesValue(program, strings.TrimLeft(arg, "-")) {
				continue
			}
			if len(rest) == 0 && command != nil {
				return []string{args[0], command.Name, arg}, command.Name // for the library to report
			}
			if len(rest) > 0 {
				flags, rest = append(flags, rest[0]), rest[1:]
			}
		case command != nil:
			plain = append(plain, arg)
		default:
			if command = program.Command(arg); command == nil {
				return args, ""
			}
		}
	}
	if command == nil {
		return args, ""
	}
	if wantsHelp {
		return []string{args[0], command.Name, "--help"}, command.Name
	}
	return slices.Concat([]string{args[0], command.Name}, flags, []string{"--"}, plain), command.Name
}

// takesValue looks at every command, since a flag may come before its command. A name
// means the same kind of flag in all of them.
func takesValue(program *cli.App, name string) bool {
	for _, command := range program.Commands {
		for _, flag := range command.Flags {
			if documented, ok := flag.(cli.DocGenerationFlag); ok && slices.Contains(flag.Names(), name) {
				return documented.TakesValue()
			}
		}
	}
	return false
}

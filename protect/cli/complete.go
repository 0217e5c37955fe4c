package cli

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"protect/protect/pass"
	"protect/protect/rules"
	"protect/protect/text"
)

// shellCommands are for packages and shells, so the help leaves them out.
func (a *app) shellCommands() []*cli.Command {
	return []*cli.Command{
		{Name: "manual", Hidden: true, Usage: "print the man page", Action: a.manual},
		{Name: "completion", Hidden: true, Usage: "print a shell's completion script", ArgsUsage: "bash|zsh", Action: a.completion},
		{Name: "complete", Hidden: true, Usage: "answer a completion script", ArgsUsage: "bash|zsh LINE [BREAKS]", Action: a.complete},
	}
}

// wantFiles asks the script to let the shell complete a file name.
const wantFiles = exitCode(10)

// Neither script lets the shell expand an answer, as compgen -W would: anyone who can
// declare a queue chooses that text.
var completionScripts = map[string]string{
	"bash": `_protect() {
	local found
	COMPREPLY=()
	found=$(command protect complete -- bash "${COMP_LINE:0:COMP_POINT}" "$COMP_WORDBREAKS" 2>/dev/null)
	if (($? == 10)); then
		compopt -o default
	elif [[ $found ]]; then
		mapfile -t COMPREPLY <<<"$found"
	fi
}
complete -F _protect protect
`,
	"zsh": `#compdef protect
local line="${words[1,CURRENT-1]} " found
if compset -P 1 '--*='; then
	line+="${IPREFIX%=} "
elif [[ $PREFIX == -* ]]; then
	line+=-
fi
found=$(command protect complete -- zsh "$line" 2>/dev/null)
if (($? == 10)); then
	_files
else
	compadd -- ${(f)found}
fi
`,
}

func (a *app) completion(c *cli.Context) error {
	script, known := completionScripts[c.Args().First()]
	if !known || c.NArg() != 1 {
		return usage(errors.New("usage: protect completion bash|zsh"))
	}
	_, err := io.WriteString(a.stdout, script)
	return err
}

// complete prints what may end the line. zsh quotes the answers itself, and bash does not.
func (a *app) complete(c *cli.Context) error {
	if err := arguments(c, 2, 3); err != nil {
		return err
	}
	line := readLine(c.Args().Get(1), c.Args().Get(2))
	at := locate(c.App, line.words)
	choices, err := at.choices(c.App)
	if err != nil {
		return err
	}
	var answers []string
	for _, choice := range slices.Compact(slices.Sorted(slices.Values(choices))) {
		rest, fits := strings.CutPrefix(choice, at.typed)
		switch {
		case !fits || choice == "" || choice != text.Printable(choice):
		case c.Args().First() == "bash":
			answers = append(answers, line.finish(rest))
		default:
			answers = append(answers, choice)
		}
	}
	return a.printLines(answers...)
}

// cursor is what the words so far say about the last one.
type cursor struct {
	command   *cli.Command
	values    map[string]string // of the flags
	arguments int               // before this word
	dashes    bool              // after --
	flag      string            // whose value this word is
	typed     string
}

func locate(program *cli.App, line []string) cursor {
	at := cursor{values: map[string]string{}, typed: line[len(line)-1]}
	for i := 1; i < len(line); i++ {
		word, last := line[i], i == len(line)-1
		name, value, joined := strings.Cut(strings.TrimLeft(word, "-"), "=")
		isFlag := at.flag == "" && !at.dashes && len(word) > 1 && word[0] == '-'
		switch {
		case last && isFlag && joined:
			at.flag, at.typed = name, value
		case last:
		case at.flag != "":
			at.values[at.flag], at.flag = word, ""
		case isFlag && word == "--":
			at.dashes = true
		case isFlag && !joined && takesValue(program, name):
			at.flag = name
		case isFlag:
			at.values[name] = value
		case at.command == nil:
			at.command = cmp.Or(program.Command(word), &cli.Command{})
		default:
			at.arguments++
		}
	}
	return at
}

// choices goes by the placeholders in the help, so a new command needs nothing here.
func (at cursor) choices(program *cli.App) (choices []string, err error) {
	command := cmp.Or(at.command, &cli.Command{Flags: program.Flags})
	kind := ""
	switch usage := strings.Fields(command.ArgsUsage); {
	case at.flag != "":
		kind = "--" + at.flag
		if i := slices.IndexFunc(command.Flags, func(f cli.Flag) bool { return slices.Contains(f.Names(), at.flag) }); i >= 0 {
			if name := placeholder(command.Flags[i]); name == "FILE" || name == "DIR" {
				kind = "FILE"
			}
		}
	case !at.dashes && strings.HasPrefix(at.typed, "-"):
		for _, flag := range command.VisibleFlags() {
			choices = append(choices, "--"+flag.Names()[0])
		}
		return append(choices, "--help"), nil
	case at.command == nil:
		return commandNames(program), nil
	case strings.Contains(command.ArgsUsage, "FILE"):
		kind = "FILE"
	case at.arguments < len(usage):
		kind = strings.Trim(usage[at.arguments], "[]")
	}
	if slices.Contains([]string{"FILE", "OLD", "NEW", "SCRIPT"}, kind) {
		return nil, wantFiles
	}
	return at.names(kind)
}

// names reads the rules and the state, and never the network.
func (at cursor) names(kind string) (names []string, err error) {
	given := at.values["rules"]
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(given, "~/") {
		given = home + given[1:]
	}
	path, err := searchRules(given)
	if err != nil {
		return nil, err
	}
	file, err := rules.Load(path)
	if err != nil {
		return nil, err
	}
	switch kind {
	case "QUEUE", "GLOB":
		return at.queues(file), nil
	case "--broker":
		return slices.Collect(maps.Keys(file.Brokers)), nil
	case "--vhost":
		for _, place := range file.Places() {
			names = append(names, place.Vhost)
		}
	case "--server":
		for _, r := range file.Rules {
			names = append(names, r.Servers...)
		}
	case "NAME":
		for _, sender := range file.Senders {
			names = append(names, sender.Name)
		}
	}
	return names, nil
}

func (at cursor) queues(file *rules.File) (names []string) {
	state, _ := pass.ReadState(file) // without it there are still the rules' own names
	for _, place := range file.Places() {
		if cmp.Or(at.values["broker"], place.Broker) != place.Broker || cmp.Or(at.values["vhost"], place.Vhost) != place.Vhost {
			continue
		}
		for _, w := range file.Watched(place, maps.Keys(state.Queues[place.Broker][place.Vhost])) {
			if at.dashes || !strings.HasPrefix(w.ID.Name, "-") { // a queue called --all must not become the flag
				names = append(names, w.ID.Name)
			}
		}
	}
	return names
}

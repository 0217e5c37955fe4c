package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/urfave/cli/v2"

	"protect/protect/rules"
	"protect/protect/rules/tomlfile"
	"protect/protect/text"
	"protect/protect/tools/diff"
)

var diffFormats = []string{"text", "markdown", "json"}

func (a *app) diffCommand() *cli.Command {
	return &cli.Command{
		Name: "diff", Usage: "show what changes in behaviour between two rules files", ArgsUsage: "OLD NEW", Action: a.diff,
		Description: "- is standard input: git show main:rules.toml | protect diff - rules.toml\n" +
			"Exits 0 for the same behaviour, 1 if it differs, 2 for trouble.",
		Flags: []cli.Flag{
			formatFlag(diffFormats),
			&cli.StringFlag{Name: "queues", Usage: "also say which of the queues in `FILE`, one a line, are reached"},
			toggle("live", "the same for the queues that the brokers have now"),
		},
	}
}

func (a *app) diff(c *cli.Context) error {
	args := c.Args().Slice()
	// git gives a diff driver: path old-file old-hash old-mode new-file new-hash new-mode, and two more for a rename.
	if (len(args) == 7 || len(args) == 9) && strings.Trim(args[3]+args[6], ".01234567") == "" {
		return a.diffForGit(c, args[0], args[1], args[4])
	}
	if err := arguments(c, 2, 2); err != nil {
		return err
	}
	inputs := []string{args[0], args[1], c.String("queues")}
	if len(slices.DeleteFunc(inputs, func(s string) bool { return s != "-" })) > 1 {
		return errors.New("only one input can be -")
	}
	home := args[1]
	if info, err := os.Stat(home); err != nil || !info.Mode().IsRegular() {
		home = args[0]
	}
	return a.compare(c, home, [2]string(args), [2]string{inputName(args[0]), inputName(args[1])})
}

// diffForGit always exits 0, because git stops at a driver that does not, hiding the files after it.
func (a *app) diffForGit(c *cli.Context, path, before, after string) error {
	if err := a.printLines("protect diff " + text.Printable(path)); err != nil {
		return err
	}
	paths := [2]string{before, after}
	for i := range paths {
		if paths[i] == "/dev/null" { // on Windows too
			paths[i] = os.DevNull
		}
	}
	if err := a.compare(c, path, paths, [2]string{"a/" + path, "b/" + path}); err != nil && !errors.As(err, new(exitCode)) {
		a.printError(err)
	}
	return nil
}

// compare reads both files as if each were at home, so that relative paths do not differ.
func (a *app) compare(c *cli.Context, home string, paths, names [2]string) error {
	format, err := chosenFormat(c, diffFormats)
	if err != nil {
		return err
	}
	var files [2]*rules.File
	var errs [2]error
	for i, path := range paths {
		files[i], errs[i] = a.loadAs(home, path, names[i])
	}
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	queues, err := a.queuesToCompare(c, files[0], files[1])
	if err != nil {
		return err
	}
	changes := diff.Compare(files[0], files[1], queues)
	switch format {
	case "json":
		err = a.printJSON(struct {
			Changes []*diff.Change `json:"changes"`
		}{changes})
	case "markdown":
		err = a.printLines(diff.Markdown(changes)...)
	default:
		err = a.printLines(diff.Text(changes)...)
	}
	if len(changes) > 0 {
		return cmp.Or[error](err, exitCode(1))
	}
	return err
}

// loadAs reads the file at path as if it were at home. Its problems are shown under name.
func (a *app) loadAs(home, path, name string) (*rules.File, error) {
	written, err := a.readInput(path)
	if err != nil {
		return nil, err
	}
	file, err := rules.Parse(home, filepath.Dir(home), written)
	problems, _ := errors.AsType[tomlfile.Problems](err)
	for i := range problems {
		problems[i].File = name
	}
	return file, err
}

func (a *app) queuesToCompare(c *cli.Context, old, new *rules.File) (ids []rules.ID, err error) {
	switch path := c.String("queues"); {
	case c.Bool("live") && path != "":
		return nil, errors.New("give either --queues or --live")
	case c.Bool("live"):
		places := new.Places()
		if ids, err = diff.QueueNames(c.Context, new, places); err != nil {
			return nil, err
		}
		abandoned := slices.DeleteFunc(old.Places(), func(p rules.Place) bool { return slices.Contains(places, p) })
		left, err := diff.QueueNames(c.Context, old, abandoned)
		return append(ids, left...), err
	case path != "":
		written, err := a.readInput(path)
		for i, line := range strings.Split(written, "\n") {
			if line = strings.TrimSpace(line); !utf8.ValidString(line) || strings.ContainsAny(line, "\x00\t\r") {
				return nil, text.Hint(fmt.Errorf("%s:%d: this line is not one queue's name", inputName(path), i+1),
					"save the names in UTF-8, one a line, with no other column")
			} else if line != "" {
				ids = append(ids, rules.ID{Name: line})
			}
		}
		if err == nil && ids == nil {
			err = fmt.Errorf("%s names no queue", inputName(path))
		}
		return ids, err
	}
	return nil, nil
}

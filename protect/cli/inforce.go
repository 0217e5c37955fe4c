package cli

import (
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"protect/protect/rules"
	"protect/protect/rules/lastgood"
)

// loadInForce is loadRules for the commands that must agree with run: if the file does not load,
// they use the last rules that did, and say so.
func loadInForce(c *cli.Context) (*rules.File, error) {
	inForce, err := findInForce(c)
	if err != nil {
		return nil, err
	}
	sayWhichRules(c, inForce)
	return inForce.File, nil
}

func findInForce(c *cli.Context) (*lastgood.Rules, error) {
	path, err := rulesPath(c)
	if err == nil {
		inForce, err := lastgood.Load(path)
		if err != nil {
			return nil, usage(err)
		}
		return inForce, nil
	}
	if !c.IsSet("rules") { // the search found nothing, but it may have a minute ago
		for _, path := range []string{localRules, systemRules} {
			if inForce, err := lastgood.Load(path); err == nil {
				return inForce, nil
			}
		}
	}
	return nil, err
}

func sayWhichRules(c *cli.Context, r *lastgood.Rules) {
	a := &app{stderr: c.App.ErrWriter}
	switch {
	case r.Refused != nil:
		a.printError(r.Refused)
		a.printError(fmt.Errorf("warning: using the last rules that loaded, kept at %s in %s", clock(r.File, r.Kept), r.Copy))
	case r.Copy != "":
		a.printError(errors.New("warning: " + r.Name + " has no rule; using the state, log and receivers of " + r.Copy))
	}
}

package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"protect/protect/cred"
	"protect/protect/rules"
	"protect/protect/rules/tomlfile"
	"protect/protect/text"
	"protect/protect/tools/check"
)

// placeFlags choose among queues of the same name.
func placeFlags(more ...cli.Flag) []cli.Flag {
	return append(more, rulesFlag(),
		&cli.StringFlag{Name: "broker", Usage: "the `NAME` of a broker in the rules"},
		&cli.StringFlag{Name: "vhost", Usage: "the `VHOST` of the queue"})
}

// loginFlags reach a broker that no rules file names.
func loginFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "url", Usage: "the management API's `URL`, such as http://mq1:15672"},
		&cli.StringFlag{Name: "user", Usage: "the broker `USER`; the password is in $" + rules.PasswordEnv},
	}
}

func brokerFlags(more ...cli.Flag) []cli.Flag { return append(placeFlags(more...), loginFlags()...) }

// noRules stands in for a rules file: it has the broker on this machine, the defaults, and no state.
func noRules() (*rules.File, error) {
	file, err := rules.Parse("", ".", "")
	if err == nil {
		file.State = ""
	}
	return file, err
}

// loadForQueue is loadInForce for the commands that also work without a rules file.
func loadForQueue(c *cli.Context) (*rules.File, error) {
	if c.IsSet("url") && !c.IsSet("rules") && os.Getenv("PROTECT_RULES") == "" {
		return noRules()
	}
	file, err := loadInForce(c)
	if errors.Is(err, errNoRules) {
		return noRules()
	}
	if err == nil && c.IsSet("url") {
		file.State = "" // it would be about another broker
	}
	return file, err
}

func usesOwnLogin(c *cli.Context, file *rules.File) bool {
	return file.Name != "" && !c.IsSet("url") && !c.IsSet("user")
}

// useBrokerFlags points a broker at --url and --user. The file's own password is never sent to
// another address.
func useBrokerFlags(c *cli.Context, file *rules.File, name string) error {
	if usesOwnLogin(c, file) {
		return nil
	}
	broker := file.Brokers[name]
	if c.IsSet("url") {
		address, err := rules.ManagementURL(strings.TrimSpace(c.String("url")))
		if err != nil {
			return usage(text.Hint(err, "give the user with --user and the password in %s", rules.PasswordEnv))
		}
		broker.URLs = []string{address}
		broker.Metrics = nil
	}
	broker.Login.User = cmp.Or(c.String("user"), "guest")
	password := os.Getenv(rules.PasswordEnv)
	if password == "" && broker.Login.User != "guest" {
		return usage(fmt.Errorf("--user needs the password in the environment variable %s", rules.PasswordEnv))
	}
	broker.Login.Password = cred.Source{Inline: cred.NewSecret(cmp.Or(password, "guest"))}
	return nil
}

// findQueue works out from the rules alone which queue a name means.
func findQueue(c *cli.Context, file *rules.File) (rules.Watch, error) {
	return chooseQueue(c, file, placesCovering(c, file))
}

// placesCovering lists where the rules cover the name, as far as the flags allow.
func placesCovering(c *cli.Context, file *rules.File) []rules.Place {
	name, broker, vhost := c.Args().First(), c.String("broker"), c.String("vhost")
	return slices.DeleteFunc(file.Places(), func(p rules.Place) bool {
		return cmp.Or(broker, p.Broker) != p.Broker || cmp.Or(vhost, p.Vhost) != p.Vhost || file.RuleFor(p.ID(name)) == nil
	})
}

func chooseQueue(c *cli.Context, file *rules.File, places []rules.Place) (rules.Watch, error) {
	name := c.Args().First()
	if err := checkBroker(file, c.String("broker")); err != nil {
		return rules.Watch{}, err
	}
	if name == "" {
		return rules.Watch{}, usage(errors.New("the queue's name is empty"))
	}
	if len(places) == 1 {
		return check.WatchOf(file, places[0].ID(name)), nil
	}
	var choices []string
	for _, p := range places {
		choices = append(choices, p.Broker+" --vhost "+p.Vhost)
	}
	if len(places) == 0 {
		if only, isClear := onlyBroker(c, file); isClear {
			place := rules.Place{Broker: only, Vhost: cmp.Or(c.String("vhost"), file.Defaults.Vhost, file.Brokers[only].Vhost)}
			return check.WatchOf(file, place.ID(name)), nil
		}
		choices = slices.Sorted(maps.Keys(file.Brokers))
	}
	problem := fmt.Errorf("the name %q is not enough to find the queue", name)
	return rules.Watch{}, usage(text.Hint(problem, "add --broker %s", strings.Join(choices, " or --broker ")))
}

// onlyBroker returns the broker that is meant where no rule says so.
func onlyBroker(c *cli.Context, file *rules.File) (name string, isClear bool) {
	if name := cmp.Or(c.String("broker"), file.Defaults.Broker); name != "" {
		return name, true
	}
	names := slices.Sorted(maps.Keys(file.Brokers))
	return names[0], len(names) == 1 || c.IsSet("url")
}

func checkBroker(file *rules.File, name string) error {
	if name == "" || file.Brokers[name] != nil {
		return nil
	}
	meant := tomlfile.Suggest(name, slices.Sorted(maps.Keys(file.Brokers)))
	return usage(text.Hint(fmt.Errorf("the rules have no broker %q", name), "%s", meant))
}

// openQueue is the start of check and query.
func openQueue(c *cli.Context) (*rules.File, rules.Watch, error) {
	file, err := loadForQueue(c)
	if err != nil {
		return nil, rules.Watch{}, err
	}
	places := placesCovering(c, file)
	if len(places) > 1 && usesOwnLogin(c, file) {
		places = check.Holding(c.Context, file, places, c.Args().First())
	}
	w, err := chooseQueue(c, file, places)
	if err != nil {
		return nil, w, err
	}
	return file, w, useBrokerFlags(c, file, w.Broker)
}

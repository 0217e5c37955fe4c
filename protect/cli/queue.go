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
)

// placeFlags choose among queues of the same name.
func placeFlags(more ...cli.Flag) []cli.Flag {
	return append(more, rulesFlag(),
		&cli.StringFlag{Name: "broker", Usage: "the `NAME` of a broker in the rules"},
		&cli.StringFlag{Name: "vhost", Usage: "the `VHOST` of the queue"})
}

// brokerFlags also reach a broker that no rules file names.
func brokerFlags(more ...cli.Flag) []cli.Flag {
	return append(placeFlags(more...),
		&cli.StringFlag{Name: "url", Usage: "the management API's `URL`, such as http://mq1:15672"},
		&cli.StringFlag{Name: "user", Usage: "the broker `USER`; the password is in $" + rules.PasswordEnv})
}

// loadForQueue is loadInForce for the commands that also work without a rules file.
func loadForQueue(c *cli.Context) (*rules.File, error) {
	file, err := (*rules.File)(nil), errNoRules
	if !c.IsSet("url") || c.IsSet("rules") || os.Getenv("PROTECT_RULES") != "" {
		file, err = loadInForce(c)
	}
	bare := errors.Is(err, errNoRules)
	if bare {
		file, err = rules.Parse("", ".", "")
	}
	if err == nil && (bare || c.IsSet("url")) {
		file.State = "" // it would be about another broker
	}
	return file, err
}

// useBrokerFlags points the queue's broker at --url and --user. The file's own password is
// never sent to another address.
func useBrokerFlags(c *cli.Context, file *rules.File, id rules.ID) error {
	if file.Name != "" && !c.IsSet("url") && !c.IsSet("user") {
		return nil
	}
	broker := file.Brokers[id.Broker]
	if c.IsSet("url") {
		address, err := rules.ManagementURL(c.String("url"))
		if err != nil {
			return usage(text.Hint(err, "give the user with --user and the password in %s", rules.PasswordEnv))
		}
		broker.URLs = []string{address}
	}
	broker.Login.User, broker.Login.Password = cmp.Or(c.String("user"), "guest"), cred.Source{Inline: cred.NewSecret("guest")}
	if password := os.Getenv(rules.PasswordEnv); password != "" {
		broker.Login.Password.Inline = cred.NewSecret(password)
	} else if broker.Login.User != "guest" {
		return usage(fmt.Errorf("--user needs the password in the environment variable %s", rules.PasswordEnv))
	}
	return nil
}

// findQueue works out which queue a name means. One that no rule covers gets the defaults
// and no servers.
func findQueue(c *cli.Context, file *rules.File) (rules.Watch, error) {
	name, broker, vhost := c.Args().First(), c.String("broker"), c.String("vhost")
	if err := checkBroker(file, broker); err != nil || name == "" {
		return rules.Watch{}, cmp.Or(err, usage(errors.New("the queue's name is empty")))
	}
	var covered []rules.Watch
	for _, place := range file.Places() {
		if r := file.RuleFor(place.ID(name)); r != nil && cmp.Or(broker, place.Broker) == place.Broker && cmp.Or(vhost, place.Vhost) == place.Vhost {
			covered = append(covered, r.Bind(name))
		}
	}
	if len(covered) == 1 {
		return covered[0], nil
	}
	choices := slices.Sorted(maps.Keys(file.Brokers))
	if broker = cmp.Or(broker, file.Defaults.Broker); len(covered) == 0 && (broker != "" || len(choices) == 1 || c.IsSet("url")) {
		r := *file.Defaults
		r.Broker = cmp.Or(broker, choices[0])
		r.Queue, r.Vhost, r.Servers, r.Upstream = name, cmp.Or(vhost, r.Vhost, file.Brokers[r.Broker].Vhost), nil, rules.ID{}
		return r.Bind(name), nil
	}
	if len(covered) > 0 {
		choices = nil
		for _, w := range covered {
			choices = append(choices, w.Broker+" --vhost "+w.Vhost)
		}
	}
	return rules.Watch{}, usage(text.Hint(fmt.Errorf("the name %q is not enough to find the queue", name), "add --broker %s", strings.Join(choices, " or --broker ")))
}

func checkBroker(file *rules.File, name string) error {
	if name == "" || file.Brokers[name] != nil {
		return nil
	}
	return usage(text.Hint(fmt.Errorf("the rules have no broker %q", name), "%s", tomlfile.Suggest(name, slices.Sorted(maps.Keys(file.Brokers)))))
}

// openQueue is the start of check and query.
func openQueue(c *cli.Context) (*rules.File, rules.Watch, error) {
	file, err := loadForQueue(c)
	if err != nil {
		return nil, rules.Watch{}, err
	}
	w, err := findQueue(c, file)
	if err != nil {
		return nil, w, err
	}
	return file, w, useBrokerFlags(c, file, w.ID)
}

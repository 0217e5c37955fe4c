package cli

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"
)

// manual prints protect(1). The library's own page leaves out arguments and descriptions.
func (a *app) manual(c *cli.Context) error {
	if err := arguments(c, 0, 0); err != nil {
		return err
	}
	lines := []string{fmt.Sprintf(manualHead, roff(c.App.Version), roff(c.App.Usage))}
	for _, command := range c.App.VisibleCommands() {
		if command.Name == "help" {
			continue
		}
		lines = append(lines, ".SS "+roff(strings.TrimSpace("protect "+command.Name+" "+command.ArgsUsage)),
			roff(strings.ToUpper(command.Usage[:1])+command.Usage[1:]+"."))
		for line := range strings.Lines(command.Description) {
			lines = append(lines, ".PP", roff(strings.TrimSpace(line)))
		}
		for _, flag := range command.VisibleFlags() {
			names, help, _ := strings.Cut(flag.String(), "\t")
			lines = append(lines, ".TP", `\fB`+roff(names)+`\fR`, roff(help))
		}
	}
	return a.printLines(append(lines, manualFoot)...)
}

// placeholder returns the word that stands for a flag's value in its help.
func placeholder(flag cli.Flag) string {
	if documented, ok := flag.(cli.DocGenerationFlag); ok {
		if parts := strings.Split(documented.GetUsage(), "`"); len(parts) > 2 {
			return parts[1]
		}
	}
	return ""
}

// roff keeps a line text, with the dashes and quotes that a shell accepts when pasted.
func roff(text string) string {
	return `\&` + strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, `"`, `\(dq`, "`", `\(ga`, "…", "...").Replace(text)
}

const manualHead = `.TH PROTECT 1 "" "protect %s" "User Commands"
.nh
.ad l
.SH NAME
protect \- %s
.SH SYNOPSIS
.B protect
.I COMMAND
.RI [ FLAG ]...\&
.RI [ ARGUMENT ]...
.SH DESCRIPTION
Run every minute,
.B protect
compares RabbitMQ's queues with a rules file, restarts the consumers that have hung,
and alerts on queues that lag, fall silent or go missing.
.PP
Flags work before and after arguments. All that follows
.B \-\-
is an argument.
.SH COMMANDS`

const manualFoot = `.SH EXIT STATUS
.TP
0
The command did its job, whatever it found.
.TP
1
Something failed: the broker, a restart, a delivery, the state or a test.
.TP
2
Bad usage or bad rules.
.PP
.B check
and
.B diff
have their own codes, given above.
.SH ENVIRONMENT
.TP
.B PROTECT_RULES
The rules file, unless \fB\-\-rules\fR names one.
.TP
.B PROTECT_PASSWORD
The broker password for \fB\-\-user\fR.
.TP
.B NO_COLOR
Turns colours off.
.SH FILES
.TP
.IR ./rules.toml ", " /etc/protect/rules.toml
The rules: the first of these that exists.
.TP
.IR /var/lib/protect/state.json ", " /var/log/protect/protect.log
The state and the log, as the packaged rules name them.
.TP
.I /etc/cron.d/protect
Runs a pass every minute, once its last line is uncommented.
.SH SEE ALSO
The rule reference and examples in
.IR /usr/share/doc/protect .`

//go:build unix

package cli

import (
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"protect/protect/testkit/lab"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"protect": func() { os.Exit(Main(os.Args, os.Stdin, os.Stdout, os.Stderr)) },
	})
}

// runScripts runs the testscript files in testdata/scripts/FOLDER. $ROOT is the source tree.
func runScripts(t *testing.T, folder string, commands map[string]func(*testscript.TestScript, bool, []string)) {
	all := map[string]func(*testscript.TestScript, bool, []string){"exits": exits}
	maps.Copy(all, commands)
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join(lab.Root(), "testdata", "scripts", folder), Cmds: all,
		UpdateScripts: os.Getenv("UPDATE_SCRIPTS") != "",
		Setup: func(env *testscript.Env) error {
			env.Setenv("ROOT", lab.Root())
			env.Setenv("TZ", "UTC")
			return nil
		},
	})
}

// exits CODE COMMAND... runs a command and checks its exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	var exit *exec.ExitError
	if err := ts.Exec(args[1], args[2:]...); errors.As(err, &exit) {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

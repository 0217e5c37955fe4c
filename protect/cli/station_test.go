//go:build unix

package cli

import (
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// The station's commands on real brokers are tested in spool.
func TestStationScripts(t *testing.T) {
	runScripts(t, "station", map[string]func(*testscript.TestScript, bool, []string){
		// hangup FILE points ADDRESS in a file at a server that hangs up on everyone.
		"hangup": func(ts *testscript.TestScript, _ bool, args []string) {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			ts.Check(err)
			ts.Defer(func() { _ = listener.Close() })
			go func() {
				for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
					_ = conn.Close()
				}
			}()
			text := strings.ReplaceAll(ts.ReadFile(args[0]), "ADDRESS", listener.Addr().String())
			ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o644))
		},
		// old FILE... makes files an hour old.
		"old": func(ts *testscript.TestScript, _ bool, args []string) {
			for _, name := range args {
				ts.Check(os.Chtimes(ts.MkAbs(name), time.Time{}, time.Now().Add(-time.Hour)))
			}
		},
	})
}

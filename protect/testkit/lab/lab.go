// Package lab starts real servers on loopback for tests and benchmarks.
package lab

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"
)

// Need returns the path of a program. Without it the test is skipped, or fails in CI.
// With -short it is always skipped.
func Need(tb testing.TB, program, debianPackage string) string {
	tb.Helper()
	if testing.Short() {
		tb.Skipf("-short leaves out tests that need %s", program)
	}
	for _, name := range []string{program, filepath.Join("/usr/sbin", program)} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	Skip(tb, fmt.Sprintf("%s is not installed: sudo apt-get install %s", program, debianPackage))
	return ""
}

// Skip skips a test that cannot run on this machine. CI allows no skip.
func Skip(tb testing.TB, why string) {
	tb.Helper()
	if os.Getenv("CI") != "" {
		tb.Fatal(why)
	}
	tb.Skip(why)
}

// Port returns a free loopback port below the range of outgoing connections, so that it
// is still free when a server restarts.
func Port(tb testing.TB) int {
	tb.Helper()
	for range 100 {
		port := 12000 + rand.IntN(20000)
		if listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port)); err == nil {
			_ = listener.Close()
			return port
		}
	}
	tb.Fatal("no free port")
	return 0
}

// Daemon runs a server in a process group of its own, with its output appended to log.
// The group is killed by stop, at the end of the test, or when the test process dies.
func Daemon(tb testing.TB, log string, env []string, command ...string) (stop func()) {
	tb.Helper()
	const keeper = `"$@" </dev/null >>"$0" 2>&1 & read _; kill -9 0`
	cmd := exec.Command(Need(tb, "setsid", "util-linux"), append([]string{"sh", "-c", keeper, log}, command...)...)
	cmd.Dir, cmd.Env = filepath.Dir(log), append(os.Environ(), env...)
	lifeline, err := cmd.StdinPipe()
	Must(tb, err)
	Must(tb, cmd.Start())
	stop = sync.OnceFunc(func() {
		_ = lifeline.Close()
		_ = cmd.Wait()
	})
	tb.Cleanup(stop)
	return stop
}

// Eventually waits until done returns true, and fails the test after limit.
func Eventually(tb testing.TB, limit time.Duration, what string, done func() bool) {
	tb.Helper()
	deadline := time.Now().Add(limit)
	for pause := 5 * time.Millisecond; !done(); pause = min(2*pause, 250*time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("waited %v for %s", limit, what)
		}
		time.Sleep(pause)
	}
}

// Must fails the test on an error.
func Must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// Write creates a file and the folders above it, and returns its path.
func Write(tb testing.TB, path, text string, mode os.FileMode) string {
	tb.Helper()
	Must(tb, os.MkdirAll(filepath.Dir(path), 0o755))
	Must(tb, os.WriteFile(path, []byte(text), mode))
	return path
}

// Root returns the top folder of the source tree.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

// Build compiles protect as it is released and returns the binary's path.
func Build(tb testing.TB) string {
	tb.Helper()
	binary := filepath.Join(tb.TempDir(), "protect")
	cmd := exec.Command("go", "build", "-tags=urfave_cli_no_docs", "-ldflags=-s -w", "-o", binary, ".")
	cmd.Dir, cmd.Env = Root(), append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		tb.Fatalf("go build: %v\n%s", err, out)
	}
	return binary
}

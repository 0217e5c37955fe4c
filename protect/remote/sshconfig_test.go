//go:build unix

package remote

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"protect/protect/testkit/lab"
)

const sampleConfig = `# The decoders
Host DPC14	DPC15
	HostName=%h.Example.ORG   # a comment
	user = "cma daas"
Host dpc0? !dpc07
	Port 2200
	Include DIR/conf.d/* DIR/nothing
	User after
Match host *.example.org,other !originalhost dpc15
	ProxyJump me@gate:2222
Match exec "exit 1"
	HostName wrong
Match user root host db
	Port 2300
Match all
	User everyone
	ProxyJump fallback
`

func TestSSHConfigAgreesWithSSH(t *testing.T) {
	ssh, dir := lab.Need(t, "ssh", "openssh-client"), t.TempDir()
	lab.Write(t, filepath.Join(dir, "conf.d", "a"), "Host dpc06\nHostName 127.0.0.6\nMatch localuser nobody-here\nPort 1\n", 0o600)
	lab.Write(t, filepath.Join(dir, "conf.d", "b"), "ProxyJump included\n", 0o600)
	text := strings.ReplaceAll(sampleConfig, "DIR", dir)
	clean := lab.Write(t, filepath.Join(dir, "clean"), text, 0o600)
	windows := lab.Write(t, filepath.Join(dir, "windows"), "\ufeff"+strings.ReplaceAll(text, "\n", " \r\n"), 0o600)
	mac := lab.Write(t, filepath.Join(dir, "mac"), strings.ReplaceAll(text, "\n", "\r"), 0o600)
	for _, server := range []string{"DPC14", "DPC15", "dpc14", "dpc06", "dpc07", "dpc0", "dpc05", "root@db", "me@db", "other", "::1"} {
		want, err := exec.Command(ssh, "-G", "-F", clean, server).Output()
		lab.Must(t, err)
		for _, file := range []string{clean, windows, mac} {
			got, err := newDialer(Config{ConfigFile: file}).resolve(server, "")
			lab.Must(t, err)
			for _, line := range []string{"user " + got.user, "hostname " + got.host, "port " + got.port, "proxyjump " + got.get("proxyjump")} {
				if !slices.Contains(strings.Split(string(want), "\n"), line) {
					t.Errorf("%s: ssh does not say %q", server, line)
				}
			}
		}
	}
}

func TestServerNames(t *testing.T) {
	d := newDialer(Config{ConfigFile: lab.Write(t, filepath.Join(t.TempDir(), "config"), "User config\nPort 23", 0o600)})
	for server, want := range map[string]string{
		"a": "rules a:23", "me@A:24": "me a:24", "[::1]": "rules [::1]:23", "me@corp@[::1]:24": "me@corp [::1]:24",
		"": "", "me@": "", "a:0": "", "a:ssh": "", "a:70000": "",
	} {
		if got, err := d.resolve(server, "rules"); (err != nil) != (want == "") || err == nil && got.user+" "+got.address() != want {
			t.Errorf("%q: got %+v, %v", server, got, err)
		}
	}
}

func TestSSHConfigThatIncludesItself(t *testing.T) {
	file := filepath.Join(t.TempDir(), "config")
	_, err := readSSHConfig(lab.Write(t, file, "Include "+file, 0o600))
	wantError(t, err, "includes itself")
}

func TestAddresses(t *testing.T) {
	file := lab.Write(t, filepath.Join(t.TempDir(), "config"), "Host DPC14\nHostName LocalHost", 0o600)
	want := map[string][]string{
		"me@DPC14:22": {"localhost", "127.0.0.1"}, "[::FFFF:127.0.0.2]:22": {"127.0.0.2"}, "[0:0::1]": {"::1"}, Local: {"127.0.0.1", "::1"},
	}
	for server, names := range want {
		got := Addresses(t.Context(), Config{ConfigFile: file, Timeout: long}, []string{server, server})[server]
		if slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(got, name) }) {
			t.Errorf("%s: got %q, want %q among them", server, got, names)
		}
	}
}

func FuzzSSHConfig(f *testing.F) {
	f.Add(sampleConfig, "me@DPC14:22")
	f.Fuzz(func(t *testing.T, text, server string) {
		d := &dialer{sshConfig: func() ([]directive, error) { return parseDirectives(text), nil }}
		if got, err := d.resolve(server, ""); err == nil && (got.host == "" || got.port == "0") {
			t.Errorf("got %+v", got)
		}
	})
}

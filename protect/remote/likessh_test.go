//go:build unix

package remote

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"protect/protect/testkit/lab"
	"protect/protect/text"
)

// comparison is one ssh config, which ssh and protect are both given for the host "DPC14".
type comparison struct {
	name    string
	prepare string // shell text, run in a folder of the case's own
	config  string // with @/ for that folder, and ; between lines
	refusal string // a part of protect's error; empty if both log in
}

// keyring is a server with host keys of three kinds and a host certificate. It lets in the keys
// "key" and "rsa" and certificates from "ca". An agent holds "key" and "bare".
func keyring(t *testing.T) (sshd *lab.SSHD, dir string) {
	dir = t.TempDir()
	for _, name := range []string{"ca", "bare", "stranger", "host"} {
		lab.Keygen(t, filepath.Join(dir, name), "ed25519", "")
	}
	sh(t, `cd "$1" && for name in rsa rsa_bare host_rsa; do ssh-keygen -q -t rsa -b 2048 -N '' -f $name; done &&
		ssh-keygen -q -s ca -I host -z 7 -h -n 127.0.0.1 host.pub`, dir)
	sshd = lab.StartSSHDWith(t, lab.SSHDOptions{Conf: []string{
		"HostKey " + dir + "/host", "HostKey " + dir + "/host_rsa", "HostCertificate " + dir + "/host-cert.pub",
		"TrustedUserCAKeys " + dir + "/ca.pub", "HostKeyAlgorithms +ssh-rsa", "PubkeyAcceptedAlgorithms +ssh-rsa",
		"Ciphers aes256-ctr,aes256-gcm@openssh.com", "MACs hmac-sha2-512", "KexAlgorithms -ecdh-sha2-nistp521",
	}})
	sh(t, `cd "$1" && cp "$2" "$2.pub" . && cat rsa.pub >>"$3/authorized_keys"`, dir, sshd.Key, sshd.Dir)
	socket := filepath.Join(dir, "agent")
	lab.Daemon(t, socket+".log", nil, lab.Need(t, "ssh-agent", "openssh-client"), "-D", "-a", socket)
	lab.Eventually(t, long, "the agent", func() bool {
		return exec.Command("env", "SSH_AUTH_SOCK="+socket, "ssh-add", sshd.Key, dir+"/bare").Run() == nil
	})
	t.Setenv("TEST_AGENT", socket)
	return sshd, dir
}

func compareWithSSH(t *testing.T, defaults string, cases []comparison) {
	ssh := lab.Need(t, "ssh", "openssh-client")
	sshd, keys := keyring(t)
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			dir := filepath.Join(keys, "case")
			t.Cleanup(func() { _ = os.RemoveAll(dir) })
			sh(t, `set -e; mkdir "$1"; cd "$1"; find .. -maxdepth 1 -type f -exec cp -p {} . \;
				at="[127.0.0.1]:$2"; know() { echo "$1 $(cat $2.pub)"; }; know "$at" host >known; `+c.prepare,
				dir, fmt.Sprint(sshd.Port))
			lines := fmt.Sprintf("%s;Host DPC14;HostName 127.0.0.1;Port %d;%s;UserKnownHostsFile @/known;"+
				"GlobalKnownHostsFile none;BatchMode yes;UpdateHostKeys no", c.config, sshd.Port, defaults)
			config := lab.Write(t, dir+"/config", strings.NewReplacer("@/", dir+"/", ";", "\n").Replace(lines), 0o600)

			s := site{Config{ConfigFile: config, Timeout: long}, "DPC14", sshd.Home}
			got := s.run(t, s.command("true"))
			said, err := exec.Command(ssh, "-F", config, "DPC14", "true").CombinedOutput()
			if (err == nil) != (c.refusal == "") {
				t.Errorf("ssh: %v\n%s", err, said)
			}
			if c.refusal == "" {
				wantOutput(t, got, "")
				return
			}
			if !errors.Is(got.Err, ErrUnreachable) || !strings.Contains(text.OneLine(got.Err), c.refusal) {
				t.Errorf("got %+v, want a refusal with %q", got, c.refusal)
			}
		})
	}
}

func TestIdentitiesAsInSSH(t *testing.T) {
	const (
		sign      = `ssh-keygen -q -s ca -I me -n "$(id -un)" `
		onlyNamed = "IdentitiesOnly yes;IdentityAgent $TEST_AGENT;"
	)
	compareWithSSH(t, "IdentityFile @/absent", []comparison{
		{"no certificate", "", "IdentityFile @/bare", "was refused"},
		{"certificate beside the key", sign + "bare.pub", "IdentityFile @/bare", ""},
		{"RSA certificate", sign + "rsa_bare.pub", "IdentityFile @/rsa_bare;PubkeyAcceptedAlgorithms -ssh-rsa*", ""},
		{"expired certificate", sign + "-V -2d:-1d bare.pub", "IdentityFile @/bare", "and the certificate"},
		{"damaged certificate", "echo x >key-cert.pub", "IdentityFile @/key", ""},
		{"CertificateFile", sign + "bare.pub; mv bare-cert.pub c", "IdentityFile @/bare;CertificateFile @/no;CertificateFile @/c", ""},
		{"certificate of the agent's key", sign + "bare.pub; rm bare", onlyNamed + "IdentityFile @/bare", ""},
		{"public half", "", onlyNamed + "IdentityFile @/key.pub", ""},
		{"only the public half is there", "rm key", onlyNamed + "IdentityFile @/key", ""},
		{"public half of another", "", onlyNamed + "IdentityFile @/stranger.pub", "no agent has its private half"},
		{"public half, no agent", "", "IdentityFile @/key.pub", "no agent has its private half"},
		{"IdentitiesOnly true", "", "IdentitiesOnly true;IdentityAgent $TEST_AGENT", "no key or password"},
		{"IdentityAgent path", "ln -s ../agent DPC14", "IdentityAgent @/%n", ""},
		{"IdentityAgent variable", "", "IdentityAgent ${TEST_AGENT}", ""},
		{"tokens", `mv key "DPC14 127.0.0.1 $2 $(id -u) %"`, "IdentityFile '@/%n %h %p %i %%'", ""},
		{"PubkeyAuthentication", "", "IdentityFile @/key;PubkeyAuthentication no", "no login with a key"},
		{"not preferred", "", "IdentityFile @/key;PreferredAuthentications password", "no login with a key"},
		{"preferred", "", "IdentityFile @/key;PreferredAuthentications password,publickey", ""},
		{"type not accepted", "", "IdentityFile @/key;PubkeyAcceptedKeyTypes rsa*", "does not allow ssh-ed25519"},
		{"type accepted", "", "IdentityFile @/rsa;PubkeyAcceptedAlgorithms rsa-sha2-256", ""},
		{"SHA-1 is not left over", "", "IdentityFile @/rsa;PubkeyAcceptedAlgorithms -rsa-sha2*", "does not allow"},
		{"certificate not accepted", sign + "bare.pub", "IdentityFile @/bare;PubkeyAcceptedAlgorithms ssh-ed25519", "does not allow"},
		{"key too small", "", "IdentityFile @/rsa;RequiredRSASize 2049", "it has 2048 bits"},
		{"key large enough", "", "IdentityFile @/rsa;RequiredRSASize 2048", ""},
	})
}

func TestIdentityAgentBeatsTheVariableAsInSSH(t *testing.T) {
	t.Setenv("SSH_AUTH_SOCK", filepath.Join(t.TempDir(), "agent"))
	const link = `ln -sf "$TEST_AGENT" "$SSH_AUTH_SOCK"`
	compareWithSSH(t, "IdentityFile @/absent", []comparison{
		{"variable", link, "", ""},
		{"variable by name", link, "IdentityAgent SSH_AUTH_SOCK", ""},
		{"none", link, "IdentityAgent none", "no key or password"},
		{"another", link, "IdentityAgent @/gone", "no key or password"},
	})
}

func TestHostTrustAsInSSH(t *testing.T) {
	const (
		authority = "know '@cert-authority 127.*' ca >known; "
		onlyRSA   = `know "$at" host_rsa >known`
		revoked   = "RevokedHostKeys @/list"
	)
	compareWithSSH(t, "IdentityFile @/key", []comparison{
		{"known", "", "", ""},
		{"without the port", "know 127.0.0.1 host >known", "", ""},
		{"without the port, hashed", "know 127.0.0.1 host >known; ssh-keygen -H -f known", "", ""},
		{"without the port, another key", "know 127.0.0.1 stranger >known", "", "is not in"},
		{"the port's own key wins", `know 127.0.0.1 host_rsa >known; know "$at" rsa >>known`, "", "has changed"},
		{"another port", "know [127.0.0.1]:1 host >known", "", "is not in"},
		{"any port", "know '[127.0.0.?]:*' host >known", "", ""},
		{"negated", "know '*,!*127.0.0.1*' host >known", "", "is not in"},
		{"alias in capitals, long comment", `echo "Decoder $(cat host.pub) a b c d" >known`, "HostKeyAlias DECODER", ""},
		{"tokens", "mv known DPC14.known", "UserKnownHostsFile @/no @/%n.known", ""},
		{"no user file", `mkdir -p ~/.ssh; cp known ~/.ssh/known_hosts`, "UserKnownHostsFile none", "no UserKnownHostsFile"},
		{"global file", "", "UserKnownHostsFile none;GlobalKnownHostsFile @/known", ""},

		{"authority", authority, "", ""},
		{"only certificates", authority, "HostKeyAlgorithms ssh-ed25519-cert-v01@openssh.com", ""},
		{"another authority", "know '@cert-authority *' stranger >known", "", "is not in"},
		{"authority is no host", "know '@cert-authority *' host >known", "", "is not in"},
		{"certificate for another name", "know '@cert-authority *' ca >known", "HostKeyAlias other", "certificate"},
		{"plain key beside another authority", "know '@cert-authority *' stranger >>known", "", ""},
		{"CASignatureAlgorithms", authority, "CASignatureAlgorithms -ssh-ed25519", "CASignatureAlgorithms"},
		{"revoked authority", authority + "know '@revoked *' ca >>known", "", "revoked at"},

		{"revoked", "cat stranger.pub host.pub >list", revoked, "list:2"},
		{"others revoked", "echo '# old' >list; cat stranger.pub >>list", revoked, ""},
		{"empty list", ": >list", revoked, ""},
		{"missing list", "", revoked, "cannot read RevokedHostKeys"},
		{"damaged list", "echo oops >list", revoked, "list:1 is not a public key"},
		{"authority on the list", authority + "cp ca.pub list", revoked, "revoked at"},
		{"KRL", "ssh-keygen -k -f list host.pub", revoked, "revoked in"},
		{"KRL of others", "ssh-keygen -k -f list stranger.pub", revoked, ""},
		{"KRL by serial", authority + "echo serial: 7 | ssh-keygen -k -s ca.pub -f list -", revoked, "revoked in"},
		{"KRL by serial, key known", "echo serial: 7 | ssh-keygen -k -s ca.pub -f list -", revoked, "revoked in"},
		{"KRL of another serial", authority + "echo serial: 8 | ssh-keygen -k -s ca.pub -f list -", revoked, ""},
		{"damaged KRL", "ssh-keygen -k -f whole stranger.pub; head -c 20 whole >list", revoked, "with ssh-keygen"},

		{"HostKeyAlgorithms", "", "HostKeyAlgorithms rsa-sha2-512", "has changed"},
		{"SHA-1 is not left over", onlyRSA, "HostKeyAlgorithms -rsa-sha2*", "has changed"},
		{"SHA-1 by name", onlyRSA, "HostKeyAlgorithms ssh-rsa", ""},
		{"host key too small", onlyRSA, "RequiredRSASize 3072", "it has 2048 bits"},
		{"host key large enough", onlyRSA, "RequiredRSASize 2048", ""},
		{"Ciphers", "", "Ciphers -aes256*", "no common algorithm"},
		{"Ciphers added", "", "Ciphers +aes128-cbc", ""},
		{"MACs", "", "Ciphers aes256-ctr;MACs hmac-sha2-256", "no common algorithm"},
		{"MACs that protect lacks", "", "Ciphers aes256-ctr;MACs umac-128@openssh.com", "MACs in the ssh config"},
		{"MACs that are not needed", "", "Ciphers aes256-gcm@openssh.com;MACs umac-128@openssh.com", ""},
		{"KexAlgorithms", "", "KexAlgorithms ecdh-sha2-nistp521", "no common algorithm"},
		{"KexAlgorithms by an old name", "", "KexAlgorithms curve25519-sha256@libssh.org", ""},

		{"KnownHostsCommand", "know '@revoked *' host >list", "KnownHostsCommand /bin/cat @/list", "does not run"},
		{"KnownHostsCommand none", "", "KnownHostsCommand none;Match exec true;KnownHostsCommand /bin/false", ""},
		{"under Match exec", "cp host.pub list", "Match exec true;" + revoked, "cannot tell"},
		{"included under Match exec", "echo Ciphers aes128-ctr >more", "Match !exec false;Include @/more", "cannot tell"},
		{"under Match exec for others", "cp host.pub list", "Match exec true host other;" + revoked, ""},
		{"harmless under Match exec", "", "Match exec true;Compression yes", ""},
		{"under the real name", "cp host.pub list", "Host 127.0.0.1;" + revoked, ""},
		{"under the real name, final", "cp host.pub list", "Host 127.0.0.1;" + revoked + ";Match final all", "revoked at"},
		{"under Match canonical", "cp host.pub list", "CanonicalizeHostname yes;Match canonical;" + revoked, "revoked at"},
	})
	lab.Must(t, os.RemoveAll(expandHome("~/.ssh")))
}

func resolved(t *testing.T, config Config, lines, server string) (*dialer, target) {
	config.ConfigFile = lab.Write(t, filepath.Join(t.TempDir(), "config"), lines, 0o600)
	d := newDialer(config)
	got, err := d.resolve(server, "")
	lab.Must(t, err)
	return d, got
}

func TestTokensAsInSSH(t *testing.T) {
	t.Setenv("SITE", "north")
	const path = "/%%/%C/%h/%i/%k/%L/%l/%n/%p/%r/%u/${SITE}"
	for _, more := range []string{"", "HostKeyAlias Other\nUser me\nPort 23"} {
		d, server := resolved(t, Config{}, "HostName %h.Example.org\nUserKnownHostsFile "+path+"\n"+more, "DPC14")
		said, err := exec.Command(lab.Need(t, "ssh", "openssh-client"), "-G", "-F", d.ConfigFile, "DPC14").Output()
		lab.Must(t, err)
		got, err := server.expand(path)
		if err != nil || !slices.Contains(strings.Split(string(said), "\n"), "userknownhostsfile "+got) {
			t.Errorf("got %q, %v; ssh says\n%s", got, err, said)
		}
		_, err = server.expand("/${NO_SUCH_VARIABLE}")
		wantError(t, err, "has no value")
	}
}

func TestRestrictionThatOnlyPerhapsApplies(t *testing.T) {
	const canonical = "CanonicalizeHostname yes\nCanonicalDomains example.org\n"
	for config, refused := range map[string]bool{
		canonical + "Host *.example.org\nRevokedHostKeys /list": true,
		canonical + "Host *.example.net\nRevokedHostKeys /list": false,
		canonical + "Host *\nRevokedHostKeys /list":             false,
		"Match tagged strict\nCiphers aes256-ctr":               true,
		"Match host=other\nCiphers aes256-ctr":                  false,
		"Include /no/where/%h":                                  true,
		"Host other\nInclude /no/where/%h":                      false,
	} {
		_, server := resolved(t, Config{}, config, "dpc14")
		if err := server.checkSupported(); (err != nil) != refused {
			t.Errorf("%q: got %v", config, err)
		}
	}
}

// ssh leaves CheckHostIP out on loopback, so no connection is made here.
func TestVerifyWithoutAServer(t *testing.T) {
	dir := t.TempDir()
	line, otherLine := lab.Keygen(t, dir+"/a", "ed25519", ""), lab.Keygen(t, dir+"/b", "ed25519", "")
	key, err := parseKey(line)
	lab.Must(t, err)
	own := lab.Write(t, dir+"/own", "dpc14,192.0.2.1 "+line+"192.0.2.2 "+otherLine, 0o600)
	global := "GlobalKnownHostsFile " + lab.Write(t, dir+"/global", "@revoked * "+line, 0o600)
	for _, c := range []struct{ config, address, refusal string }{
		{"CheckHostIP yes", "192.0.2.1", ""},
		{"CheckHostIP yes", "192.0.2.2", "own:2 has another host key"},
		{"CheckHostIP yes", "192.0.2.3", ""},
		{"CheckHostIP no", "192.0.2.2", ""},
		{"HostKeyAlgorithms *-cert-*", "192.0.2.1", "demands a certificate"},
		{global, "192.0.2.1", "revoked at"},
	} {
		d, server := resolved(t, Config{KnownHosts: own}, c.config, "dpc14")
		trust, err := d.trust(server)
		lab.Must(t, err)
		err = trust.verify(t.Context(), &net.TCPAddr{IP: net.ParseIP(c.address), Port: 22}, key)
		if c.refusal == "" {
			lab.Must(t, err)
		} else {
			wantError(t, err, c.refusal)
		}
	}
}

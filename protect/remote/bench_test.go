//go:build unix

package remote

import (
	"fmt"
	"net"
	"os/exec"
	"sync"
	"testing"

	"protect/protect/testkit/lab"
)

func eighteenServers(b *testing.B, count int) (site, []Job) {
	sshd := lab.StartSSHD(b, loopbacks(18)...)
	s := siteOf(sshd)
	job, jobs := s.script(b, "a.sh", "#!/bin/sh\necho restarted", 0o755), make([]Job, count)
	for i := range jobs {
		job.Server = sshd.Server(loopbacks(18)[i%18])
		jobs[i] = job
	}
	return s, jobs
}

// BenchmarkRestarts makes 20 restarts on 18 servers. "floor" only logs in to them all and
// runs the shell's true, which is what sshd costs with any client.
func BenchmarkRestarts(b *testing.B) {
	s, jobs := eighteenServers(b, 20)
	ssh := lab.Need(b, "ssh", "openssh-client")
	b.Run("protect", func(b *testing.B) {
		for b.Loop() {
			for _, got := range Run(b.Context(), s.Config, jobs) {
				wantOutput(b, got, "restarted")
			}
		}
	})
	b.Run("ssh-loop", func(b *testing.B) {
		for b.Loop() {
			for _, job := range jobs {
				host, port, _ := net.SplitHostPort(job.Server)
				out, err := exec.Command(ssh, "-F", "none", "-i", s.Key, "-o", "IdentitiesOnly=yes", "-o", "BatchMode=yes",
					"-o", "UserKnownHostsFile="+s.KnownHosts, "-o", "UpdateHostKeys=no", "-p", port, host, "cd ~/exec && ./a.sh restart").Output()
				wantOutput(b, Result{Output: string(out), Err: err}, "restarted\n")
			}
		}
	})
	b.Run("floor", func(b *testing.B) {
		for b.Loop() {
			d := newDialer(s.Config)
			var logins sync.WaitGroup
			for _, job := range jobs[:18] {
				logins.Go(func() {
					if err := runTrue(b, d, job.Server); err != nil {
						b.Error(err)
					}
				})
			}
			logins.Wait()
		}
	})
}

func runTrue(b *testing.B, d *dialer, server string) error {
	client, err := d.connect(b.Context(), server, d.User, nil, 0)
	if err != nil {
		return err
	}
	defer client.Close()
	session, err := client.NewSession()
	if err != nil {
		return fmt.Errorf("%s: %w", server, err)
	}
	return session.Run("true")
}

func BenchmarkProbe5000(b *testing.B) {
	s, jobs := eighteenServers(b, 5000)
	for b.Loop() {
		for _, check := range Probe(b.Context(), s.Config, jobs, nil) {
			lab.Must(b, check.Err)
		}
	}
}

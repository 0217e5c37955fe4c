//go:build zabbix && unix

package notify

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"protect/protect/testkit/lab"
)

// zabbixLab is Debian's Zabbix server and frontend on PostgreSQL, with the template imported.
type zabbixLab struct {
	t                       *testing.T
	dir, api, auth, trapper string
	template                string // its id
}

func startZabbix(t *testing.T) *zabbixLab {
	server := lab.Need(t, "zabbix_server", "zabbix-server-pgsql")
	if _, err := os.Stat("/usr/share/zabbix/api_jsonrpc.php"); err != nil {
		lab.Skip(t, "sudo apt-get install zabbix-frontend-php php-cli php-pgsql")
	}
	z := &zabbixLab{t: t, dir: t.TempDir(), trapper: fmt.Sprint("127.0.0.1:", lab.Port(t))}
	database := startPostgres(t)
	lab.Write(t, z.dir+"/server.conf", strings.Join(strings.Fields(fmt.Sprintf(`ListenIP=127.0.0.1 ListenPort=%s
		DBHost=127.0.0.1 DBPort=%d DBName=postgres DBUser=zabbix LogType=console PidFile=%s/pid SocketDir=%[3]s AllowRoot=1
		StatsAllowedIP=127.0.0.1 CacheUpdateFrequency=2 CacheSize=256M ValueCacheSize=64M HistoryIndexCacheSize=32M
		StartPollers=0 StartPollersUnreachable=0 StartPingers=0 StartDiscoverers=0 StartHTTPPollers=0 StartProxyPollers=0`,
		strings.TrimPrefix(z.trapper, "127.0.0.1:"), database, z.dir)), "\n")+"\n", 0o644)
	z.startFrontend(database)
	z.call("user.login", object{"username": "Admin", "password": "zabbix"}, &z.auth)
	rules := object{}
	for _, kind := range []string{"groups", "templates", "items", "triggers", "discoveryRules"} {
		rules[kind] = object{"createMissing": true}
	}
	z.call("configuration.import", object{"format": "yaml", "rules": rules, "source": read(t, lab.Root(), "examples/zabbix/template.yaml")}, new(bool))
	z.template = z.get("template", "templateid", object{"filter": object{"host": "protect"}})[0]
	lab.Daemon(t, z.dir+"/server.log", nil, server, "-f", "-c", z.dir+"/server.conf")
	lab.Eventually(t, 2*time.Minute, "Zabbix", func() bool { return lab.Listening(z.trapper) })
	return z
}

func startPostgres(t *testing.T) (port int) {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(found) == 0 {
		lab.Skip(t, "sudo apt-get install postgresql")
	}
	dir, err := os.MkdirTemp("", "postgres") // another user cannot enter t.TempDir
	lab.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	var unprivileged []string
	if os.Getuid() == 0 {
		lab.Must(t, os.Chown(dir, 65534, 65534))
		unprivileged = []string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"}
	}
	run := func(script string) error {
		command := append(slices.Clone(unprivileged), "sh", "-c", script)
		cmd := exec.Command(command[0], command[1:]...)
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", script, err, out)
		}
		return nil
	}
	bin, port := filepath.Dir(found[0]), lab.Port(t)
	lab.Must(t, run(bin+"/initdb -D data -U zabbix -A trust -E UTF8 --no-locale --no-sync"))
	lab.Daemon(t, dir+"/log", nil, append(slices.Clone(unprivileged), bin+"/postgres", "-D", "data", "-F", "-h", "127.0.0.1", "-p", fmt.Sprint(port), "-k", "")...)
	t.Cleanup(func() { _ = run(bin + "/pg_ctl -D data -m immediate stop") }) // frees its shared memory
	psql := fmt.Sprintf("%s/psql -q -1 -v ON_ERROR_STOP=1 -h 127.0.0.1 -p %d -U zabbix postgres", bin, port)
	lab.Eventually(t, time.Minute, "PostgreSQL", func() bool { return run(psql+" -c 'select 1'") == nil })
	lab.Must(t, run("cd /usr/share/zabbix-server-pgsql; zcat schema.sql.gz images.sql.gz data.sql.gz | "+psql))
	lab.Must(t, run(psql+" -c 'update hosts set status = 1 where status = 0'")) // Zabbix must not poll this machine
	return port
}

// startFrontend serves the API. Debian fixes the path of its settings in one class, so the
// router loads that class with another path.
func (z *zabbixLab) startFrontend(database int) {
	settings := lab.Write(z.t, z.dir+"/settings.php", fmt.Sprintf(`<?php
		$DB = ['TYPE' => 'POSTGRESQL', 'SERVER' => '127.0.0.1', 'PORT' => '%d', 'DATABASE' => 'postgres', 'USER' => 'zabbix', 'PASSWORD' => ''];`, database), 0o644)
	router := lab.Write(z.t, z.dir+"/router.php", `<?php
		chdir('/usr/share/zabbix');
		eval('?>' . str_replace('/etc/zabbix/zabbix.conf.php', getenv('SETTINGS'), file_get_contents('include/classes/core/CConfigFile.php')));
		require 'api_jsonrpc.php';`, 0o644)
	address := fmt.Sprint("127.0.0.1:", lab.Port(z.t))
	lab.Daemon(z.t, z.dir+"/php.log", []string{"SETTINGS=" + settings}, lab.Need(z.t, "php", "php-cli"), "-d", "memory_limit=1G", "-S", address, router)
	lab.Eventually(z.t, time.Minute, "PHP", func() bool { return lab.Listening(address) })
	z.api = "http://" + address + "/api_jsonrpc.php"
}

// cacheUsed returns the bytes in use of the server's CacheSize.
func (z *zabbixLab) cacheUsed() int {
	conn, err := net.Dial("tcp", z.trapper)
	lab.Must(z.t, err)
	defer conn.Close()
	_, _ = io.WriteString(conn, packet(`{"request":"zabbix.stats"}`))
	reply, err := io.ReadAll(conn)
	lab.Must(z.t, err)
	var stats struct {
		Data struct{ Rcache struct{ Used int } }
	}
	lab.Must(z.t, json.Unmarshal(reply[13:], &stats))
	return stats.Data.Rcache.Used
}

func (z *zabbixLab) call(method string, params object, result any) {
	z.t.Helper()
	request := object{"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
	if z.auth != "" {
		request["auth"] = z.auth
	}
	body, err := json.Marshal(request)
	lab.Must(z.t, err)
	response, err := http.Post(z.api, "application/json", bytes.NewReader(body))
	lab.Must(z.t, err)
	defer response.Body.Close()
	reply := struct{ Result, Error any }{Result: result}
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil || reply.Error != nil {
		z.t.Fatalf("%s: %v %v\n%s", method, err, reply.Error, read(z.t, z.dir, "php.log"))
	}
}

// get lists one field of the objects that match, sorted.
func (z *zabbixLab) get(kind, field string, params object) (values []string) {
	z.t.Helper()
	var found []object
	params["output"] = []string{field}
	z.call(kind+".get", params, &found)
	for _, each := range found {
		values = append(values, fmt.Sprint(each[field]))
	}
	slices.Sort(values)
	return values
}

func (z *zabbixLab) addHost(name, noData string) (id string) {
	var made struct{ HostIDs []string }
	z.call("host.create", object{
		"host": name, "groups": []object{{"groupid": "2"}}, "templates": []object{{"templateid": z.template}},
		"macros": []object{{"macro": "{$PROTECT.NODATA}", "value": noData}},
	}, &made)
	return made.HostIDs[0]
}

// await repeats a step until the host has just these problems.
func (z *zabbixLab) await(host string, step func(), want ...string) {
	z.t.Helper()
	slices.Sort(want)
	for deadline := time.Now().Add(3 * time.Minute); ; time.Sleep(time.Second) {
		step()
		got := z.get("problem", "name", object{"hostids": host})
		if slices.Equal(got, want) {
			return
		}
		if time.Now().After(deadline) {
			z.t.Fatalf("problems are %q\nwant %q\nerrors %q\n%s", got, want, z.get("discoveryrule", "error", object{"hostids": host}), read(z.t, z.dir, "server.log"))
		}
	}
}

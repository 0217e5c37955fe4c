//go:build unix

package notify

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"protect/protect/journal"
	"protect/protect/testkit/lab"
)

const token = "s3cr3t-T0KEN"

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL + "/robot/" + token + "?access_token=" + token + "%2B"
}

func answer(code int, format string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(code)
		fmt.Fprint(w, strings.NewReplacer("URL", r.URL.String(), "KEY", r.URL.Query().Get("access_token")).Replace(format))
	}
}

func read(t *testing.T, path ...string) string {
	text, err := os.ReadFile(filepath.Join(path...))
	lab.Must(t, err)
	return string(text)
}

func TestFailuresKeepTheAlertAndHideTheToken(t *testing.T) {
	hook := func(url string) string { return fmt.Sprintf("webhook = %q\naccepted = '.errcode == 0'", url) }
	t.Setenv("BAD_HOOK", "://"+token)
	for want, keys := range map[string]string{
		"connection refused":                  hook(fmt.Sprintf("http://127.0.0.1:%d/%s", lab.Port(t), token)),
		"answered 500: no route":              hook(serve(t, answer(500, "no route to URL for KEY"))),
		"answered 307, a redirect":            hook(serve(t, answer(307, ""))),
		`not accept the alert: {"errcode":31`: hook(serve(t, answer(200, `{"errcode":310000,"errmsg":"bad KEY"}`))),
		"neither true nor false":              hook(serve(t, answer(200, "<html>a login page at URL"))),
		"HTTP response to HTTPS client":       hook(strings.Replace(serve(t, answer(200, "")), "http", "https", 1)),
		"must look like https":                "webhook_env = 'BAD_HOOK'",
		"cannot read the secret":              "webhook_file = 'absent'",
		"body gave null":                      hook(serve(t, answer(200, ""))) + "\nbody = '.sumary'",
		"sh failed with exit status 3: bad":   `command = ["sh", "-c", "printf '\\142ad %s' $0 >&2; exit 3", "--key=` + token + `"]`,
		"no such file":                        `command = ["./absent", "` + token + `"]`,
	} {
		file := load(t, "[notify.n]\n%s", keys)
		o := queued(t, file, began(journal.Stalled, "q", 0))
		got := fmt.Sprint(Deliver(t.Context(), file, o, nil))
		if !strings.HasPrefix(got, "notify.n: ") || !strings.Contains(got, want) || strings.Contains(got, "T0KEN") || Pending(o)["n"] != 1 {
			t.Errorf("want %q, got %q with %v pending", want, got, Pending(o))
		}
	}
}

func TestAReceiverWithASizeLimitHearsEveryName(t *testing.T) {
	const limit, findings = 100_000, 3000 // Express's default for JSON is 100 kB
	var fresh []journal.Notice
	for i := range findings {
		fresh = append(fresh, began(journal.Stalled, fmt.Sprint("queue-", i), 0))
	}
	for name, c := range map[string]struct {
		keys   string
		refuse http.HandlerFunc
	}{
		"413":          {"", answer(413, "")},
		"not accepted": {"accepted = '. == \"\"'", answer(200, "too long")},
		"jq's limits":  {"body = '{events: [.events[] | select([range(100)]) | {queue}]}'", answer(413, "")},
	} {
		heard := make(chan string, 2*findings)
		file := load(t, "[notify.n]\nwebhook = %q\n%s", serve(t, func(w http.ResponseWriter, r *http.Request) {
			var b batch
			if json.NewDecoder(io.LimitReader(r.Body, limit)).Decode(&b) != nil {
				c.refuse(w, r)
			}
			for _, e := range b.Events {
				heard <- e.Queue
			}
		}), c.keys)
		var o Outbox
		o.Add(file.Notifiers, fresh, nil, noon, noon)
		if err := Deliver(t.Context(), file, &o, nil); err != nil || len(heard) != findings || o != nil {
			t.Fatalf("%s: %v; %d names were heard, and %v wait", name, err, len(heard), Pending(&o))
		}
		for _, want := range fresh {
			if got := <-heard; got != want.Queue {
				t.Fatalf("%s: heard of %s in place of %s", name, got, want.Queue)
			}
		}
	}

	requests := make(chan bool, 100)
	file := load(t, "[notify.n]\nbody = '{text: .summary}'\nwebhook = %q", serve(t, func(w http.ResponseWriter, _ *http.Request) {
		requests <- true
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	var o Outbox
	o.Add(file.Notifiers, fresh, nil, noon, noon)
	if err := Deliver(t.Context(), file, &o, nil); err == nil || len(requests) != 1 || Pending(&o)["n"] != findings {
		t.Errorf("a chat that takes only the summary got %d requests: %v", len(requests), err)
	}
}

func TestSlowNotifiersDelayNoOther(t *testing.T) {
	hang := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	t.Setenv("HOOK", hang)
	file := load(t, `[notify.a]
		webhook_env = "HOOK"
		[notify.b]
		command = ["sh", "-c", "sleep 600 & echo $! >pid.new; mv pid.new pid; wait"]
		[notify.c]
		command = ["sh", "-c", "cat >batch; env >env; touch done"]`)
	o := queued(t, file, began(journal.Stalled, "q", 0))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result := make(chan error)
	go func() { result <- Deliver(ctx, file, o, nil) }()
	lab.Eventually(t, time.Minute, "both commands", func() bool {
		found, _ := filepath.Glob(file.Dir + "/[pd][io][dn]*")
		return cmp.Equal(found, []string{file.Dir + "/done", file.Dir + "/pid"})
	})
	cancel()
	if got := fmt.Sprint(<-result); !strings.HasPrefix(got, "notify.a: no answer in time\nnotify.b: sh was stopped") || Pending(o)["a"]+Pending(o)["b"] != 2 {
		t.Errorf("%s, with %v pending", got, Pending(o))
	}
	var b batch
	if lab.Must(t, json.Unmarshal([]byte(read(t, file.Dir, "batch")), &b)); len(b.Events) != 1 || strings.Contains(read(t, file.Dir, "env"), token) {
		t.Errorf("the command got %+v, or the token in its environment", b)
	}
	lab.Eventually(t, time.Minute, "the slow command's child to end", func() bool {
		stat, err := os.ReadFile("/proc/" + strings.TrimSpace(read(t, file.Dir, "pid")) + "/stat")
		return err != nil || strings.Contains(string(stat), ") Z")
	})
}

func TestACommandMayLeaveItsOutputOpen(t *testing.T) {
	file := load(t, "[notify.n]\ncommand = ['sh', '-c', 'while echo; do sleep 0.1; done &']")
	o := queued(t, file, began(journal.Stalled, "q", 0))
	if err := Deliver(t.Context(), file, o, nil); err != nil || *o != nil {
		t.Errorf("%v, with %v pending", err, Pending(o))
	}
}

// The replies are those that each service publishes.
func TestChatExamples(t *testing.T) {
	for name, c := range map[string]struct {
		body       string
		good, poor http.HandlerFunc
	}{
		"dingtalk": {`{"msgtype":"text","text":{"content":TEXT}}`, answer(200, `{"errcode":0,"errmsg":"ok"}`), answer(200, `{"errcode":310000}`)},
		"wecom":    {`{"msgtype":"text","text":{"content":TEXT}}`, answer(200, `{"errcode":0,"errmsg":"ok"}`), answer(200, `{"errcode":93000}`)},
		"feishu":   {`{"content":{"text":TEXT},"msg_type":"text"}`, answer(200, `{"code":0,"msg":"success"}`), answer(200, `{"code":19001}`)},
		"slack":    {`{"mrkdwn":false,"text":TEXT}`, answer(200, "ok"), answer(403, "invalid_token")},
	} {
		file := load(t, "%s", read(t, lab.Root(), "examples", "chat", name+".toml"))
		o, bodies := queued(t, file, began(journal.Stalled, "q", 0)), make(chan string, 2)
		text, err := json.Marshal(newBatch(file, (*o)[name]).Summary)
		lab.Must(t, err)
		for waiting, reply := range []http.HandlerFunc{c.poor, c.good} {
			lab.Write(t, filepath.Join(file.Dir, name+".secret"), "\ufeff"+serve(t, func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				bodies <- string(body)
				reply(w, r)
			})+" \r\n", 0o600)
			if err := Deliver(t.Context(), file, o, nil); Pending(o)[name] != 1-waiting {
				t.Fatalf("%s, try %d: %v", name, waiting, err)
			}
			if got := <-bodies; got != strings.Replace(c.body, "TEXT", string(text), 1) {
				t.Errorf("%s got %s", name, got)
			}
		}
	}
}

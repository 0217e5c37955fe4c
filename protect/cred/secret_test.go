package cred

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"protect/protect/testkit/lab"
)

func TestSecretCannotBePrinted(t *testing.T) {
	login := Login{Password: Source{Inline: NewSecret("hunter2")}}
	asJSON, _ := json.Marshal(login)
	if text := fmt.Sprintf("%v %+v %#v %s %q %x %v", login, login, login, login, login, login, struct{ l Login }{login}) + string(asJSON); strings.Contains(text, "hunter2") {
		t.Error(text)
	}
}

func TestSecretFiles(t *testing.T) {
	for content, want := range map[string]string{
		"p#ss:w@rd/\r\n": "p#ss:w@rd/", "\ufeffpass \n\n": "pass", "\xff\xfep\x00w\x00\r\x00\n\x00": "pw", "\n": "is empty", "one\ntwo": "more than one line",
	} {
		secret, err := Source{File: lab.Write(t, t.TempDir()+"/secret", content, 0o600)}.Read()
		if err == nil && secret.Reveal() != want || err != nil && !strings.HasSuffix(err.Error(), want) {
			t.Errorf("%q gives %q, %v", content, secret.Reveal(), err)
		}
	}
}

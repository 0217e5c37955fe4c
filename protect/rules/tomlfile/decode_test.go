package tomlfile

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
)

func TestPiecesDecodeAsTheWholeDoes(t *testing.T) {
	var rules strings.Builder
	for i := range 3*itemsInAPiece + 1 {
		fmt.Fprintf(&rules, "  [[ 'rule' ]]\r\nn = %d\ntext = '''\n[[rule]]\n'''\n[rule.alerts]\na = 1\n[[rule.part]]\n", i)
	}
	for around, pieces := range map[string]bool{
		"%s": true, "a = 1\n[[rule]]\n[broker.x]\n[rule.late]\n%s": true, "%s[broker.x]\n": false, "%s[[other]]\n[rule.late]\n": false,
		"rule = 1\n%s": true, "[rule]\n%s": true, "%sn = 1\nn = 2\n": true, "%s[rule]\n": true,
	} {
		text := fmt.Sprintf(around, rules.String())
		found, _ := locate([]byte(text))
		got, gotErr := decode(text, found.last)
		want, wantErr := decode(text, run{})
		if !reflect.DeepEqual(got, want) || fmt.Sprint(gotErr) != fmt.Sprint(wantErr) || len(found.last.starts) > itemsInAPiece != pieces {
			t.Errorf("%q, with %d starts: %v, want %v", around, len(found.last.starts), gotErr, wantErr)
		}
	}
}

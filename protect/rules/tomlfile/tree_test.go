package tomlfile

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	burntsushi "github.com/BurntSushi/toml"
	pelletier "github.com/pelletier/go-toml/v2"
)

func asJSON(value any) string {
	written, _ := json.Marshal(value)
	return string(written)
}

// The two decoders differ on whether a table may be added to from elsewhere in the file. What one
// of them takes without losing a value must be read alike, and no value may ever be lost.
func TestTablesAreBuiltAsTheDecodersBuildThem(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(list ...string) string { return list[random.IntN(len(list))] }
	accepted := 0
	for range 20000 {
		var text string
		for i := range 1 + random.IntN(5) {
			key := pick("a", "b", "a.a", "a.b", "'a' . \"b\"", "b.a", "a.b.a")
			value := strings.ReplaceAll(pick("N", "'N'", "[N]", "{b = N}", "{a.b = N}", "[{a = N}]"), "N", fmt.Sprint(700+i))
			text += pick("["+key+"]", "[["+key+"]]", key+" = "+value, key+" = "+value) + "\n"
		}
		var lenient, strict map[string]any
		_, lenientErr := burntsushi.Decode(text, &lenient)
		strictErr := pelletier.Unmarshal([]byte(text), &strict)
		lossless := lenientErr == nil && strings.Count(asJSON(lenient), "70") == strings.Count(text, "70")
		top, err := buildTree([]byte(text))
		switch {
		case err != nil && (strictErr == nil || lossless && !strings.Contains(text, "[[")):
			t.Fatalf("%s%v", text, err)
		case err != nil:
			continue
		case strings.Count(asJSON(top.plain()), "70") != strings.Count(text, "70"):
			t.Errorf("%slost a value: %s", text, asJSON(top.plain()))
		case strictErr == nil && asJSON(top.plain()) != asJSON(strict), lossless && asJSON(top.plain()) != asJSON(lenient):
			t.Errorf("%swas read as %s, not %s", text, asJSON(top.plain()), asJSON(lenient))
		}
		accepted++
	}
	if accepted < 5000 {
		t.Errorf("only %d files were accepted", accepted)
	}
}

func TestLiterals(t *testing.T) {
	const text = `a = [1_000, 0x1f, -0, 1.5e3, true, false, 2027-01-02T03:04:05+08:00, 2027-01-02 03:04:05Z, "\u6c14\t", '''
x''']`
	top, err := buildTree([]byte(text))
	want := `{"a":[1000,31,0,1500,true,false,"2027-01-02T03:04:05+08:00","2027-01-02T03:04:05Z","气\t","x"]}`
	if err != nil || asJSON(top.plain()) != want {
		t.Errorf("got %s, %v", asJSON(top.plain()), err)
	}
}

func TestARepeatedKeyIsFoundInALongTable(t *testing.T) {
	var text string
	for i := range 100 {
		text += fmt.Sprintf("k%d = 1\n", i)
	}
	for _, key := range []string{"k0", "k50", "k99"} {
		if got := firstProblem(t, text+key+" = 2"); got.Line != 101 || !strings.Contains(got.Text, key) {
			t.Error(got)
		}
	}
}

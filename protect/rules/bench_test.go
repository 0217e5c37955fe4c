package rules

import (
	"fmt"
	"strings"
	"testing"
)

// spelledOut gives n rules that each write their servers, path and script.
func spelledOut(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "[[rule]]\nqueue = 'AGME_PQC_E.%[1]d.R001_001'\nscript = 'E.%[1]d.R001.sh'\n"+
			"servers = ['DPC%02[2]d', 'DPC%02[3]d']\npath = '/space/cmadaas/dpc/CMADAAS_DPC_DECODE/exec'\n", i, i%18, (i+1)%18)
	}
	return text.String()
}

func BenchmarkParse5000Rules(b *testing.B) {
	text := spelledOut(5000)
	b.ReportAllocs()
	for b.Loop() {
		mustParse(b, text)
	}
}

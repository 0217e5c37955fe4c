//go:build unix

package cli

import "testing"

func TestReportScripts(t *testing.T) { runScripts(t, "report", nil) }

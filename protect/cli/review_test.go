//go:build unix

package cli

import "testing"

func TestReviewScripts(t *testing.T) { runScripts(t, "review", nil) }

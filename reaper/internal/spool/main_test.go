package spool

import (
	"flag"
	"os"
	"testing"
)

// The command line, which is parsed after this, can ask for another seed or more checks.
func TestMain(m *testing.M) {
	if flag.Set("rapid.seed", "1") != nil || flag.Set("rapid.checks", "200") != nil {
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// Command podlapse cleans up finished Kubernetes pods. Named kubectl-podlapse,
// it is also a kubectl plugin.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"podlapse.io/podlapse/cmd/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Main(ctx, os.Args, os.Stdin, os.Stdout, os.Stderr))
}

package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"podlapse.io/podlapse/cmd/internal/exit"
	"podlapse.io/podlapse/reaper/kube"
)

var errInterrupted = errors.New("interrupted")

// SignalContext ends at the first signal. A second one ends the process at once.
func SignalContext() context.Context {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx
}

// execute leaves a command behind that does not end soon after ctx, as one that
// reads a terminal or a pipe cannot.
func execute(ctx context.Context, root *cobra.Command, started *atomic.Pointer[cobra.Command]) (*cobra.Command, error) {
	type result struct {
		cmd *cobra.Command
		err error
	}
	ended := make(chan result, 1)
	givenUp := make(chan struct{})
	go func() {
		cmd, err := root.ExecuteContextC(ctx)
		ended <- result{cmd, err}
	}()
	defer context.AfterFunc(ctx, func() {
		if patience, bounded := patienceOf(started.Load()); bounded {
			time.AfterFunc(patience, func() { close(givenUp) })
		}
	})()
	select {
	case r := <-ended:
		wasCancelled := errors.Is(r.err, context.Canceled) || errors.Is(r.err, context.Cause(ctx))
		if ctx.Err() != nil && wasCancelled {
			r.err = errInterrupted
		}
		return r.cmd, r.err
	case <-givenUp:
		return root, errInterrupted
	}
}

func patienceOf(cmd *cobra.Command) (patience time.Duration, bounded bool) {
	switch exit.NeedOf(cmd) {
	case exit.ShutsDown:
		return 0, false
	case exit.FinishesWrites:
		return 2 * kube.DrainTime, true
	}
	return time.Second / 4, true
}

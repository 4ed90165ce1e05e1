package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
)

const (
	smallArchive = 10_000
	// podsPerHour stays the same as the archive grows, so the last hour holds as many in both.
	podsPerHour = 140
	searches    = 15
)

// search times history on two namespaces, one with ten times the other's archive.
func (b *bench) search(ctx context.Context) error {
	return b.withArchive(ctx, func(a *archiveBench, ctx context.Context) error {
		few := filling{namespace: "few", pods: smallArchive, every: time.Hour / podsPerHour}
		many := few
		many.namespace = "many"
		many.pods *= 10
		if err := errors.Join(a.fill(ctx, few), a.fill(ctx, many)); err != nil {
			return err
		}
		process, err := harness.Start(ctx, a.archiverCommand("--retention=never"))
		if err != nil {
			return err
		}
		defer process.Stop()
		if err := awaitIdle(ctx, process); err != nil {
			return err
		}
		took, err := alternate(searches, a.reading("history --since 1h -n few"), a.reading("history --since 1h -n many"))
		if err != nil {
			return err
		}
		notef("history: %.0f ms, and %.0f ms", 1e3*median(took[0]), 1e3*median(took[1]))
		b.report.atMost("search: history with 100,000 pods / with 10,000", medianRatio(took[1], took[0]), 2)
		return nil
	})
}

// reading times a command that reads the archive. It must print something, and not stop short.
func (a *archiveBench) reading(args string) func() (float64, error) {
	return func() (float64, error) {
		_, took, err := a.run(args)
		return took, err
	}
}

func (a *archiveBench) run(args string) (stdout string, seconds float64, _ error) {
	begun := time.Now()
	result := harness.Run(a.command(a.Kubeconfig, a.rig.ReaderArgs(strings.Fields(args)...)...))
	if result.Code != 0 || result.Stdout == "" || strings.Contains(result.Stderr, "warning: the search") {
		return "", 0, fmt.Errorf("podlapse %s: %s", args, result.Stderr)
	}
	return result.Stdout, time.Since(begun).Seconds(), nil
}

// checking is reading for a command that lists items, which must pass a check.
func checking[T any](a *archiveBench, args string, check func(items []T) error) func() (float64, error) {
	return func() (float64, error) {
		stdout, took, err := a.run(args + " -o json")
		if err != nil {
			return 0, err
		}
		var listing struct{ Items []T }
		if err := json.Unmarshal([]byte(stdout), &listing); err != nil {
			return 0, err
		}
		if err := check(listing.Items); err != nil {
			return 0, fmt.Errorf("podlapse %s: %w", args, err)
		}
		return took, nil
	}
}

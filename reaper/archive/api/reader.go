// Package api is how the archive is read: the query, the replies, and the Reader that answers.
// It has no client, no I/O and no clock.
package api

import (
	"context"
	"encoding/json"
	"io"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/changes"
	"podlapse.io/podlapse/reaper/archive/failing"
	"podlapse.io/podlapse/reaper/archive/logtext"
	"podlapse.io/podlapse/reaper/archive/report"
)

// Reader reads the archive with one caller's rights.
type Reader interface {
	// Search returns the pods that match, newest first. SearchRuns does so for runs.
	Search(ctx context.Context, q Query) (*Records, error)
	SearchRuns(ctx context.Context, q Query) (*Records, error)
	// Report sums up the runs that match.
	Report(ctx context.Context, q Query) (*report.Report, error)
	// Precedent says how often a workload has failed with a signature, and when it last succeeded. See Query.ForPrecedent.
	Precedent(ctx context.Context, q Query) (*Precedent, error)
	// Grep passes on each reply but the last, which it returns.
	Grep(ctx context.Context, q Query, g logtext.Grep, visit func(GrepReply) error) (*GrepEnd, error)
	// Log returns a stored log's text, which ends in an error unless it has the record's digest.
	Log(ctx context.Context, r *archive.Record, log archive.Log) (io.ReadCloser, error)
	// Excerpt returns some lines of a stored log.
	Excerpt(ctx context.Context, r *archive.Record, log archive.Log, lines logtext.Range) (*logtext.Excerpt, error)
	// Manifest returns a pod or run as it was saved, and Events those that were saved with it.
	Manifest(ctx context.Context, r *archive.Record) (json.RawMessage, error)
	Events(ctx context.Context, r *archive.Record) ([]archive.Event, error)
	// Retentions returns those that need someone's attention, of the namespaces that the caller may read.
	Retentions(ctx context.Context) ([]Retention, error)
	// Health asks the archiver how it is doing.
	Health(ctx context.Context) (*Health, error)
	// Failure reads all of a stored log for its failing line and its excerpt.
	Failure(ctx context.Context, r *archive.Record, log archive.Log) (*failing.Finding, error)
	// Compare says how a pod differs from an earlier one of its namespace. The later one need not have been saved yet.
	Compare(ctx context.Context, earlier, later *archive.Record) (*changes.Comparison, error)
}

// Package week makes up a week of a CI namespace, for the demo and for the tests of the page.
package week

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/uuid"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// LastNight is the run that failed most recently, and FailingLine the end of its log.
const (
	LastNight   = "nightly-backup-0"
	FailingLine = "pg_dump: error: connection to server at \"orders-db\", port 5432 failed: Connection refused"
)

// maker is seeded, so that each week is like the last.
type maker struct {
	random  *rand.Rand
	now     time.Time
	entries []Entry
}

// Fill adds the week that ends at now.
func (w *Writer) Fill(ctx context.Context, now time.Time) error {
	m := &maker{random: rand.New(rand.NewPCG(7, 7)), now: now.UTC().Truncate(time.Second)}
	m.backups()
	m.syncs()
	m.pipelines()
	m.workflows()
	m.migrations()
	var writes errgroup.Group
	writes.SetLimit(16)
	for _, entry := range m.entries {
		writes.Go(func() error { return w.Add(ctx, entry) })
	}
	return writes.Wait()
}

func (m *maker) hoursAgo(hours float64) time.Time {
	return m.now.Add(-time.Duration(hours * float64(time.Hour))).Truncate(time.Second)
}

func (m *maker) suffix() string {
	const letters = "bcdfghjklmnpqrstvwxz2456789"
	suffix := "-"
	for range 5 {
		suffix += string(letters[m.random.IntN(len(letters))])
	}
	return suffix
}

// step is what one container does.
type step struct {
	container, text string
	seconds         int
	exitCode        int32
}

// run begins one, which its pods then end.
func (m *maker) run(kind stamp.Kind, name string, at time.Time, above ...stamp.Ref) *archive.Record {
	run := &archive.Record{Kind: kind, Name: name, UID: uuid.NewUUID(), Owners: above, CreatedAt: at, FinishedAt: at}
	m.entries = append(m.entries, Entry{Record: run})
	return run
}

// pod runs steps from the end of the run's latest pod, and gives the run its outcome.
func (m *maker) pod(run *archive.Record, name string, steps ...step) *archive.Record {
	at := run.FinishedAt.Add(2 * time.Second)
	pod := &archive.Record{
		Name: name, Owners: slices.Concat([]stamp.Ref{run.Ref()}, run.Owners), Labels: run.Labels,
		Node: fmt.Sprint("worker-", 1+m.random.IntN(6)), CreatedAt: at, Outcome: archive.Succeeded,
	}
	entry := Entry{Record: pod, Events: []archive.Event{
		{Type: "Normal", Reason: "Scheduled", Message: "assigned to " + pod.Node, FirstAt: at},
		{Type: "Normal", Reason: "Pulled", Message: "the image is already on the node", FirstAt: at.Add(time.Second)},
	}}
	at = at.Add(3 * time.Second)
	for _, s := range steps {
		log := archive.Log{Container: s.container, Attempt: 1, ExitCode: &s.exitCode, Reason: "Completed", StartedAt: at}
		at = at.Add(time.Duration(s.seconds+m.random.IntN(1+s.seconds/3)) * time.Second)
		log.FinishedAt = at
		if s.exitCode != 0 {
			log.Reason = "Error"
			pod.Outcome = archive.Failed
			pod.EndedBy = archive.ByItself
			pod.Cause = fmt.Sprintf("container %s exited with %d", s.container, s.exitCode)
		}
		pod.Logs = append(pod.Logs, log)
		entry.Texts = append(entry.Texts, s.text)
	}
	pod.FinishedAt = at
	m.entries = append(m.entries, entry)
	run.FinishedAt = at
	run.Outcome = pod.Outcome
	run.Cause = ""
	run.Conditions = nil
	if pod.Outcome == archive.Failed {
		run.Cause = failures[run.Kind]
		if reason, message, hasReason := strings.Cut(run.Cause, ": "); hasReason {
			run.Conditions = []archive.Condition{{Type: "Failed", Status: "True", Reason: reason, Message: message}}
		}
	}
	return pod
}

const (
	pipelineRun stamp.Kind = "PipelineRun.tekton.dev"
	taskRun     stamp.Kind = "TaskRun.tekton.dev"
	workflow    stamp.Kind = "Workflow.argoproj.io"
)

var failures = map[stamp.Kind]string{
	owners.Job:  "BackoffLimitExceeded: Job has reached the specified backoff limit",
	pipelineRun: "Failed: one of its tasks failed",
	workflow:    "one of its steps failed",
}

package history

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/duration"

	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/diagnose"
)

type item struct{ *archive.Record }

// ObjectName implements output.Named.
func (i item) ObjectName() (schema.GroupKind, string) { return i.Kind.GroupKind(), i.Name }

// printRecords writes the records, which are all of pods or all of runs. A table names namespaces if asked to.
func printRecords(w io.Writer, records []*archive.Record, format output.Format, namespaces bool, now time.Time) error {
	var items []item
	for _, r := range records {
		items = append(items, item{r})
	}
	if err := output.SortItems(format, items); err != nil {
		return err
	}
	if format.Structured() {
		return output.WriteItems(w, format, slices.Values(items))
	}
	ofRuns := len(items) > 0 && items[0].IsRun()
	row := func(c cells) (row []string) {
		add := func(shown bool, cells ...string) {
			if shown {
				row = append(row, cells...)
			}
		}
		add(namespaces, c.namespace)
		add(true, c.name, c.outcome, c.finished)
		add(ofRuns, c.took)
		add(true, c.owner)
		add(!ofRuns, c.logs)
		add(format.Wide() && !ofRuns, c.node)
		add(true, c.expires)
		add(format.Wide(), c.keptBy, c.uid)
		add(format.Wide() && ofRuns, c.culprit)
		add(format.Wide(), c.signature)
		return append(row, c.cause)
	}
	titles := cells{
		"NAMESPACE", "NAME", "OUTCOME", "FINISHED", "TOOK", "OWNER", "LOGS", "NODE", "EXPIRES", "KEPT-BY", "UID", "CULPRIT", "SIGNATURE", "CAUSE",
	}
	table := format.Table(row(titles)...)
	for _, i := range items {
		table.Row(row(cellsOf(i.Record, now))...)
	}
	return table.Write(w)
}

type cells struct {
	namespace, name, outcome, finished, took, owner, logs, node, expires, keptBy, uid, culprit, signature, cause string
}

func cellsOf(r *archive.Record, now time.Time) cells {
	c := cells{
		namespace: r.Namespace, name: r.Name, outcome: r.Outcome, finished: output.Relative(r.FinishedAt, now),
		took: duration.HumanDuration(max(r.FinishedAt.Sub(r.CreatedAt), 0)), logs: statesOf(r), node: r.Node,
		uid: string(r.UID), signature: r.Signature, cause: diagnose.Why(r),
	}
	if r.IsRun() {
		c.name = r.Ref().String()
	}
	if r.IsRun() && r.Cancelled {
		c.outcome = "Cancelled"
	}
	if r.Expiry != nil {
		c.expires = r.Expiry.When(now)
		c.keptBy = r.Expiry.Why
	}
	if r.Erased != nil {
		c.logs = string(archive.LogErased)
		c.cause = strings.TrimPrefix(c.cause+"; "+r.Erased.String(), "; ")
	}
	if r.Culprit != nil {
		c.culprit = strings.Trim(r.Culprit.Pod+"/"+r.Culprit.Container, "/")
	}
	if len(r.Owners) > 0 {
		c.owner = r.Owners[0].String()
	}
	return c
}

func statesOf(r *archive.Record) string {
	var states []string
	var missing int32
	for _, log := range r.AllLogs() {
		states = append(states, string(log.State))
		missing += log.MissingAttempts
	}
	slices.Sort(states)
	text := strings.Join(slices.Compact(states), ",")
	if missing > 0 {
		text += "; lacks " + archive.CountAttempts(missing)
	}
	return text
}

// printManifest writes YAML unless another structured format is asked for.
func printManifest(ctx context.Context, w io.Writer, client api.Reader, record *archive.Record, format output.Format) error {
	if record.Erased != nil {
		return fmt.Errorf("%s was %s", record.Ref(), record.Erased)
	}
	manifest, err := client.Manifest(ctx, record)
	if err != nil {
		return err
	}
	return output.Write(w, format.OrYAML(), manifest)
}

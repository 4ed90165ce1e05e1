package store

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/merge"
	"podlapse.io/podlapse/reaper/stamp"
)

// lastVersion is that of a pod which has finished. Each version is better in every way than the one before.
const lastVersion = 4

// subject is what the model knows of one pod or run.
type subject struct {
	n      int
	writes []write
}

// write is a copy that has reached the bucket.
type write struct {
	version int
	at      time.Time
	indexed bool
}

// best is zero if no write counts.
func (s *subject) best(counts func(write) bool) (version int) {
	for _, w := range s.writes {
		if counts(w) {
			version = max(version, w.version)
		}
	}
	return version
}

func (s *subject) stored() int { return s.best(func(write) bool { return true }) }

// record lets subjects share names, owners, seconds and days. A later version may have another finish, outcome and label.
func (s *subject) record(version int) *archive.Record {
	r := podOf([]string{"ci", "ci-nightly"}[s.n/4%2], s.n)
	r.Name = []string{"build", "build", "build-2"}[s.n%3]
	r.Owners = []stamp.Ref{{Kind: "Job.batch", Name: fmt.Sprint("job-", s.n%2)}, {Kind: "CronJob.batch", Name: "nightly"}}
	r.Labels = map[string]string{"version": strconv.Itoa(version)}
	r.Outcome = []string{archive.Succeeded, archive.Failed, archive.Disrupted}[(s.n+version)%3]
	r.FinishedAt = noon.Add(-time.Duration(s.n/2) * 5 * time.Hour)
	switch {
	case s.n%5 == 0:
		r.Kind = "Job.batch"
		r.FinishedAt = r.FinishedAt.Add(time.Duration(version) * 5 * time.Hour)
	case s.n%2 == 0 && version == lastVersion:
		r.FinishedAt = r.FinishedAt.Add(-time.Duration(s.n) * 3 * time.Hour)
	}
	return r
}

func (s *subject) contents(version int) Contents {
	end := merge.End{Finished: version == lastVersion, ResourceVersion: strconv.Itoa(version)}
	return Contents{Record: s.record(version), Manifest: fmt.Append(nil, s.n, version), End: end}
}

func (s *subject) texts(version int) []string {
	if s.record(version).IsRun() {
		return nil
	}
	return []string{strings.Repeat(fmt.Sprintln("a line of", s.n), version)}
}

// versionOf is zero for nil.
func versionOf(saved *Saved) int {
	if saved == nil {
		return 0
	}
	version, _ := strconv.Atoi(saved.Labels["version"])
	return version
}

// answer is what a search is to find, with no logs.
func answer(subjects []*subject, runs bool, q api.Query) (records []*archive.Record, more bool) {
	for _, s := range subjects {
		if r := s.record(s.stored()); s.stored() > 0 && r.IsRun() == runs && isAsked(r, q) {
			records = append(records, r)
		}
	}
	slices.SortFunc(records, func(a, b *archive.Record) int {
		return cmp.Or(b.FinishedAt.Compare(a.FinishedAt), cmp.Compare(a.Name, b.Name), cmp.Compare(a.UID, b.UID))
	})
	limit := cmp.Or(q.Limit, api.MaxLimit)
	return records[:min(limit, len(records))], len(records) > limit
}

func isAsked(r *archive.Record, q api.Query) bool {
	isAny := func(asked string, actual ...string) bool { return asked == "" || slices.Contains(actual, asked) }
	return isAny(q.Namespace, r.Namespace) && isAny(q.Name, r.Name) && isAny(string(q.UID), string(r.UID)) &&
		isAny(q.Owner, "job/"+r.Owners[0].Name, "cronjob/nightly") && isAny(q.Selector, "version="+r.Labels["version"]) &&
		(len(q.Outcomes) == 0 || slices.Contains(q.Outcomes, r.Outcome)) &&
		!r.FinishedAt.Before(q.Since) && (q.Until.IsZero() || !r.FinishedAt.After(q.Until))
}

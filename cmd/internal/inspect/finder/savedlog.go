package finder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/podstate"
)

func (f *Finder) readSaved(ctx context.Context, pod *Pod, container string, r LogRequest, read logReaders) error {
	if err := f.readRecord(ctx, pod); err != nil {
		return err
	}
	log, ok := pod.Record.Log(container, r.Previous)
	if r.Attempt > 0 {
		log, ok = pod.Record.Attempt(container, r.Attempt)
	}
	switch {
	case !ok:
		return errors.New("the archive has no such attempt" + attemptsIn(pod.Record, container))
	case log.State == archive.NeverStarted:
		return neverStarted(cmp.Or(pod.Record.Cause, log.Cause))
	case log.Size == 0 && podstate.CouldNotStart(log.Reason):
		return neverStarted(cmp.Or(pod.Record.Cause, log.Message, log.Reason))
	case !log.Stored():
		return errors.New(strings.TrimSuffix(string(log.State)+": "+log.Cause, ": "))
	}
	for _, caveat := range log.Caveats() {
		f.warnf("pod/%s/%s: %s", pod.Name, container, caveat)
	}
	if earlier, _ := pod.Record.Log(container, true); log.Size == 0 && earlier.Size > 0 && !log.Earlier {
		f.notef("pod/%s/%s: this attempt is empty, and --previous shows the one before it", pod.Name, container)
	}
	client, err := f.Archive()
	if err != nil {
		return unread(err)
	}
	return unread(read.saved(client, log))
}

func (f *Finder) readRecord(ctx context.Context, pod *Pod) error {
	if pod.Record != nil {
		return nil
	}
	found, err := f.searchPods(ctx, api.Query{Name: pod.Name, UID: pod.UID})
	if err != nil || len(found.Items) == 0 {
		return cmp.Or(unread(err), errors.New("it is not in the archive"))
	}
	pod.Record = found.Items[0]
	return nil
}

// attemptsIn ends a sentence. It is empty for a record that does not number its attempts.
func attemptsIn(record *archive.Record, container string) string {
	var numbers []string
	for _, log := range record.AllLogs() {
		if log.Container == container && log.Attempt > 0 && log.Stored() {
			numbers = append(numbers, fmt.Sprint(log.Attempt))
		}
	}
	if len(numbers) == 0 {
		return ""
	}
	return "; it has " + strings.Join(numbers, ", ")
}

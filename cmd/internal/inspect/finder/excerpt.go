package finder

import (
	"context"
	"errors"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/failing"
	"podlapse.io/podlapse/reaper/archive/logtext"
)

// Attempt names one run of a container, as a LogRequest does.
type Attempt struct {
	Container string
	Number    int32
	Previous  bool
}

// AttemptOf names one of a record's logs.
func AttemptOf(log archive.Log) Attempt {
	return Attempt{Container: log.Container, Number: log.Attempt, Previous: log.Previous}
}

// Request asks for all of the attempt's log.
func (a Attempt) Request() LogRequest {
	return LogRequest{Attempt: a.Number, Previous: a.Previous, Tail: -1}
}

// Excerpt is some lines of a log. Stored is nil if they are from its node.
type Excerpt struct {
	*logtext.Excerpt
	Stored *archive.Log
}

// Excerpt reads little of a stored log, however long it is.
func (f *Finder) Excerpt(ctx context.Context, pod *Pod, a Attempt, lines logtext.Range) (found Excerpt, err error) {
	err = f.readLog(ctx, pod, a.Container, a.Request(), logReaders{
		live: func(log *Log) (err error) {
			defer log.Close()
			found.Stored = nil
			found.Excerpt, err = logtext.ExcerptOf(log, lines)
			return err
		},
		saved: func(client api.Reader, stored archive.Log) (err error) {
			found.Stored = &stored
			found.Excerpt, err = client.Excerpt(ctx, pod.Record, stored, lines)
			return err
		},
	})
	return found, err
}

// Failure reads all of a log for its failing line.
func (f *Finder) Failure(ctx context.Context, pod *Pod, a Attempt) (found failing.Finding, err error) {
	err = f.readLog(ctx, pod, a.Container, a.Request(), logReaders{
		live: func(log *Log) (err error) {
			defer log.Close()
			found, err = failing.Find(log)
			return err
		},
		saved: func(client api.Reader, stored archive.Log) error {
			answer, err := client.Failure(ctx, pod.Record, stored)
			if err == nil {
				found = *answer
			}
			return err
		},
	})
	return found, err
}

// Matches is what a search found in one log. Stored is nil if that is from its node.
type Matches struct {
	logtext.Found
	Stored *archive.Log
}

// Grep searches one log, where Excerpt would read it.
func (f *Finder) Grep(ctx context.Context, pod *Pod, a Attempt, g logtext.Grep) (found Matches, err error) {
	matcher, err := logtext.NewMatcher(g)
	if err != nil {
		return found, err
	}
	g.Container = a.Container
	err = f.readLog(ctx, pod, a.Container, a.Request(), logReaders{
		live: func(log *Log) error {
			defer log.Close()
			found = Matches{}
			_, err := matcher.SearchText(ctx, log, &found.Found)
			return err
		},
		saved: func(client api.Reader, stored archive.Log) (err error) {
			found.Stored = &stored
			found.Found, err = grepStored(ctx, client, pod.Record, stored, g)
			return err
		},
	})
	return found, err
}

func grepStored(
	ctx context.Context, client api.Reader, pod *archive.Record, log archive.Log, g logtext.Grep,
) (logtext.Found, error) {
	found := logtext.FoundIn(pod, log)
	q := api.Query{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
	end, err := client.Grep(ctx, q, g, func(reply api.GrepReply) error {
		if reply.Found != nil && reply.Found.Attempt == found.Attempt {
			found = *reply.Found
		}
		return nil
	})
	switch {
	case err != nil:
		return found, err
	case end.StoppedShort != "" || found.Fault != "":
		return found, errors.New("the log was not searched to its end: " + end.StoppedShort + found.Fault)
	}
	return found, nil
}

package finder

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/podstate"
)

// LogRequest says which attempt's log to open, and how much of it.
type LogRequest struct {
	// Attempt counts from 1. Zero is the last, or with Previous the one before it.
	Attempt          int32
	Previous, Follow bool
	// Tail is negative for all lines.
	Tail  int
	Since time.Time
}

// Log is a container's text, with a time before each line.
type Log struct {
	io.Reader
	io.Closer
	// Stored is nil for a log from its node. With it the text is all of the log, whatever Tail and Since asked for.
	Stored *archive.Log
	// Doubt says why a log from its node may lack its start. It is set only where all of the log was asked for.
	Doubt string
	// Unread says why the node's log stands in for a saved one.
	Unread error
}

// IsWhole reports whether every line is asked for.
func (r LogRequest) IsWhole() bool { return r.Tail < 0 && r.Since.IsZero() }

// OpenLog opens a log from its start.
func (f *Finder) OpenLog(ctx context.Context, pod *Pod, container string, r LogRequest) (log *Log, err error) {
	err = f.readLog(ctx, pod, container, r, logReaders{
		live: func(opened *Log) error {
			log = opened
			return nil
		},
		saved: func(client api.Reader, stored archive.Log) error {
			text, err := client.Log(ctx, pod.Record, stored)
			log = &Log{Reader: text, Closer: text, Stored: &stored}
			return err
		},
	})
	return log, err
}

// logReaders read one log from either of its sources. live has to close it.
type logReaders struct {
	live  func(*Log) error
	saved func(api.Reader, archive.Log) error
}

// readLog prefers the copy of a pod that has been saved, since a kubelet serves only the newest file of a log.
// It does not wait for a node that is lost either.
func (f *Finder) readLog(ctx context.Context, pod *Pod, container string, r LogRequest, read logReaders) error {
	if _, isDump := f.Client.(*Dump); isDump {
		return ErrNoLogs
	}
	if r.Attempt == 0 && pod.ShowsPrevious(container) {
		r.Previous = true
	}
	if pod.Live == nil {
		return f.readSaved(ctx, pod, container, r, read)
	}
	if podstate.IsMarked(pod.Live) || podstate.IsOnLostNode(pod.Live) {
		return f.readMarked(ctx, pod, container, r, read)
	}
	if !r.Previous && r.Attempt == 0 {
		if err := f.checkStarted(ctx, pod.Live, container); err != nil {
			return err
		}
	}
	err := f.readLive(ctx, pod, container, r, read)
	if err == nil {
		return nil
	}
	return orElse(err, f.readSaved(ctx, pod, container, r, read))
}

func (f *Finder) readMarked(ctx context.Context, pod *Pod, container string, r LogRequest, read logReaders) error {
	err := f.readSaved(ctx, pod, container, r, read)
	if err == nil || errors.Is(err, ErrNeverStarted) {
		return err
	}
	standIn := func(log *Log) error {
		if errors.Is(err, ErrUnread) || IsOff(err) {
			log.Unread = err
		}
		return read.live(log)
	}
	return orElse(err, f.readLive(ctx, pod, container, r, logReaders{live: standIn}))
}

// orElse returns the result of a second source, after the first has failed.
func orElse(first, second error) error {
	if second == nil || errors.Is(second, ErrNeverStarted) {
		return second
	}
	return errors.Join(first, second)
}

func (f *Finder) readLive(ctx context.Context, pod *Pod, container string, r LogRequest, read logReaders) error {
	log, err := f.openLive(ctx, pod, container, r)
	if err != nil {
		return err
	}
	return unread(read.live(log))
}

// ErrUnread is wrapped by the error for a log that may exist, and could not be read.
var ErrUnread = errors.New("the request failed")

func unread(err error) error {
	if err == nil || IsOff(err) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrUnread, err)
}

// ErrNeverStarted is wrapped by the error for a container that has no log to have.
var ErrNeverStarted = errors.New(string(archive.NeverStarted))

func neverStarted(why string) error {
	if why == "" {
		return ErrNeverStarted
	}
	return fmt.Errorf("%w: %s", ErrNeverStarted, why)
}

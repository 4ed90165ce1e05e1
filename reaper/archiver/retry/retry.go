// Package retry sorts the failures of the archiver's tasks by what their queues should do.
package retry

import (
	"context"
	"errors"

	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/internal/schedule"
)

// Wait is an error that is no failure. Its task is tried again, and nothing is logged.
type Wait string

func (w Wait) Error() string { return string(w) }

// ErrNoRoom leaves a pod on its node.
const ErrNoRoom = Wait("its namespace has used its share of the room")

// IsFailure is false of nil, of a Wait, and of a task that a shutdown has cut short.
func IsFailure(err error) bool {
	_, isWait := errors.AsType[Wait](err)
	return err != nil && !isWait && !errors.Is(err, context.Canceled)
}

// Result pauses a whole flow for an error that its other items would meet too.
func Result(err error) schedule.Result {
	switch {
	case err == nil:
		return schedule.Succeeded
	case errors.Is(err, store.ErrBucket), errors.Is(err, ErrNoRoom):
		return schedule.FlowFailed
	}
	return schedule.ItemFailed
}

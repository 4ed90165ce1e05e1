package archiver

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"podlapse.io/podlapse/reaper/archiver/internal/fixture"
)

func TestWhenEveryMarkIsCheckedAgain(t *testing.T) {
	a := fixture.NewArchive(t)
	r := &rechecker{clock: a.Clock, log: a.Log, metrics: a.Metrics}
	for _, step := range []struct {
		name                          string
		after                         time.Duration
		missed, emptied, fails, wants bool
	}{
		{name: "not with no sign", after: 24 * time.Hour},
		{name: "after a missing copy", missed: true, wants: true},
		{name: "not at once after another", missed: true, after: missPause - time.Second},
		{name: "but after the pause", after: time.Second, wants: true},
		{name: "at any time if the bucket is emptied", emptied: true, fails: true, wants: true},
		{name: "again after a failure", wants: true},
		{name: "and then no more", after: 24 * time.Hour},
	} {
		checked := false
		r.wasEmptied = func(context.Context) bool { return step.emptied }
		r.checkAll = func(context.Context) error {
			checked = true
			if step.fails {
				return errors.New("the list failed")
			}
			return nil
		}
		if step.missed {
			r.noteMiss()
		}
		a.Clock.Step(step.after)
		r.look(t.Context())
		assert.Equal(t, step.wants, checked, step.name)
	}
}

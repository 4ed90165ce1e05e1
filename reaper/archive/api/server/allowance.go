package server

import (
	"context"
	"errors"
)

// reportStep is the memory that a report starts with, and by which it grows.
const reportStep = 1 << 20

var errOutgrown = errors.New("the report needs more memory than is free")

// allowance is the memory that a sum of many records has now, and may have at most.
type allowance struct {
	now, most int
	grow      func(bytes int) bool
}

// covers reports whether it has some bytes, after asking for more if it must.
func (a *allowance) covers(bytes int) bool {
	if bytes <= a.now {
		return true
	}
	a.now = min(max(a.now+reportStep, bytes), a.most)
	return a.grow(a.now)
}

// summing is work that fails with errOutgrown if its allowance cannot grow. It returns the memory that its answer takes.
type summing func(context.Context, *allowance) (answerBytes int, err error)

// sumInTurn takes the bytes that the work needs from its start, beside those of any scan.
// Most sums are small. One that cannot grow gives up what it has, and waits for all that it may need.
func (s *service) sumInTurn(ctx context.Context, fixed int, work summing) error {
	most := s.limits.maxSummed - fixed
	c := s.limits.summary.plus(fixed)
	err := s.sumWithin(ctx, c, &allowance{now: min(reportStep, most), most: most}, work)
	if errors.Is(err, errOutgrown) {
		err = s.sumWithin(ctx, c, &allowance{now: most, most: most}, work)
	}
	return s.config.hide(err, s.path)
}

func (s *service) sumWithin(ctx context.Context, c class, room *allowance, work summing) error {
	t, err := s.begin(ctx, c.plus(room.now))
	if err != nil {
		return err
	}
	room.grow = func(bytes int) bool { return t.share.Grow(c.bytes + bytes) }
	answerBytes, err := work(t.ctx, room)
	if err != nil {
		t.end()
		return err
	}
	s.finish(t, answerBytes)
	return nil
}

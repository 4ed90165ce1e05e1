package server

import (
	"context"
	"net/http"
	"slices"
	"sync"

	"podlapse.io/podlapse/reaper/internal/limiter"
)

// turn is the memory that one call has reserved, and the time in which it may use that.
type turn struct {
	ctx    context.Context
	cancel context.CancelFunc
	share  *limiter.Share
}

// begin waits for a user's turn. Unless it fails, end must follow, once or more.
func (c class) begin(ctx context.Context, user string) (*turn, error) {
	waiting, stopWaiting := context.WithTimeout(ctx, turnWait)
	defer stopWaiting()
	share, err := c.budget.Take(waiting, user, c.bytes)
	if err != nil {
		return nil, errNoTurn
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	return &turn{ctx: ctx, cancel: cancel, share: share}, nil
}

func (t *turn) end() {
	t.cancel()
	t.share.Release()
}

// begin is class.begin for the service's caller, whose request then holds the turn.
func (s *service) begin(ctx context.Context, c class) (*turn, error) {
	isLarge := c.budget == s.limits.listing.budget
	if isLarge {
		s.held.releaseLarge()
	}
	t, err := c.begin(ctx, s.user.GetName())
	if err != nil {
		return nil, err
	}
	s.held.add(t.share, isLarge)
	return t, nil
}

// finish ends a turn's work. Its answer takes memory until the request has sent it, which a slow client can put off.
func (s *service) finish(t *turn, answerBytes int) {
	t.cancel()
	if s.held == nil {
		answerBytes = 0
	}
	t.share.Shrink(answerBytes)
}

// inTurn does one call's work within the limits of its class.
func inTurn[T any](ctx context.Context, s *service, c class, work func(context.Context) (T, error)) (none T, _ error) {
	t, err := s.begin(ctx, c)
	if err != nil {
		return none, err
	}
	answer, err := work(t.ctx)
	if err != nil {
		t.end()
		return none, s.config.hide(err, s.path)
	}
	s.finish(t, bytesOf(answer))
	return answer, nil
}

// holdings are the shares of one HTTP request, which for a page are several. A call outside any request has nil.
type holdings struct {
	mu     sync.Mutex
	shares []*limiter.Share
	large  *limiter.Share
}

type holdingsKey struct{}

func holdingsOf(ctx context.Context) *holdings {
	held, _ := ctx.Value(holdingsKey{}).(*holdings)
	return held
}

// Holding counts what a handler reads through ReaderFor against the budget, until it has sent its answer.
// Of the reports and long listings that one request reads, it may keep only the last.
func (a *API) Holding(next http.Handler) http.Handler { return holding(next, a.limits) }

func holding(next http.Handler, l *limits) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		held := &holdings{}
		defer held.release()
		ctx, cancel := context.WithCancel(context.WithValue(r.Context(), holdingsKey{}, held))
		defer cancel()
		guarded := &stallGuard{ResponseWriter: w, patience: l.stallTime, isAwaited: held.isAwaited, cancel: cancel}
		next.ServeHTTP(guarded, r.WithContext(ctx))
	})
}

func (h *holdings) add(share *limiter.Share, isLarge bool) {
	if h == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.shares = append(h.shares, share)
	if isLarge {
		h.large = share
	}
}

// releaseLarge keeps a request from waiting for memory that it holds itself.
func (h *holdings) releaseLarge() {
	if h == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.large != nil {
		h.large.Release()
	}
}

func (h *holdings) isAwaited() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.ContainsFunc(h.shares, (*limiter.Share).IsAwaited)
}

func (h *holdings) release() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, share := range h.shares {
		share.Release()
	}
}

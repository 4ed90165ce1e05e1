package webhook

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"gomodules.xyz/jsonpatch/v2"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// lookupDeadline leaves time to answer within the API server's 3 s timeout.
const lookupDeadline = 2 * time.Second

// Config is what NewHandler needs.
type Config struct {
	Stamper *Stamper
	Log     *slog.Logger
	Metrics prometheus.Registerer
	// Now is time.Now, except in tests.
	Now func() time.Time
}

// entry is a route, named as in the shipped webhook configurations.
type entry string

const (
	entryStamp      entry = "stamp"
	entryUnstamp    entry = "unstamp"
	entryRestamp    entry = "restamp"
	entryRefresh    entry = "refresh"
	entryHold       entry = "hold"
	entryJobTTL     entry = "job-ttl"
	entryValidate   entry = "validate"
	entryStampRun   entry = "stamp-run"
	entryUnstampRun entry = "unstamp-run"
	entryRestampRun entry = "restamp-run"
)

type handler struct {
	*Stamper
	log     *slog.Logger
	metrics *metrics
	now     func() time.Time
}

// decider answers a request. An error is our own fault, never the user's.
type decider func(context.Context, *admission.Request) (answer, error)

// NewHandler serves /stamp, /unstamp, /restamp, /refresh, /hold, /job-ttl and /validate. With a
// resolver for runs it also serves /stamp-run, /unstamp-run and /restamp-run.
func NewHandler(config Config) (http.Handler, error) {
	h := &handler{Stamper: config.Stamper, log: config.Log, metrics: newMetrics(config.Metrics), now: config.Now}
	deciders := map[entry]decider{
		entryStamp:    h.stampNew,
		entryUnstamp:  h.unstampNew,
		entryRestamp:  h.restamp,
		entryRefresh:  h.refresh,
		entryHold:     h.anchorHeld,
		entryJobTTL:   h.fillJobTTL,
		entryValidate: h.validate,
	}
	if h.Resolver.Runs() {
		deciders[entryStampRun] = h.stampNew
		deciders[entryUnstampRun] = h.unstampNew
		deciders[entryRestampRun] = h.restamp
	}
	mux := http.NewServeMux()
	for name, decide := range deciders {
		h.metrics.declare(name)
		hook, err := admission.StandaloneWebhook(&admission.Webhook{
			Handler: admission.HandlerFunc(func(ctx context.Context, req admission.Request) admission.Response {
				return h.admit(ctx, name, decide, &req)
			}),
			// The default builds a logger with six fields for every request.
			LogConstructor: func(base logr.Logger, _ *admission.Request) logr.Logger { return base },
		}, admission.StandaloneOptions{Logger: logr.FromSlogHandler(h.log.Handler())})
		if err != nil {
			return nil, fmt.Errorf("set up the %s webhook: %w", name, err)
		}
		mux.Handle("POST /"+string(name), hook)
	}
	return guarded(mux), nil
}

// admit handles our own faults itself: controller-runtime's Errored and its
// recovered panics deny, even under failurePolicy Ignore.
func (h *handler) admit(ctx context.Context, name entry, decide decider, req *admission.Request) admission.Response {
	start := h.now()
	ctx, cancel := context.WithTimeout(ctx, lookupDeadline)
	defer cancel()
	a, err := h.recovering(ctx, decide, req)
	if err != nil {
		h.log.Error("admission fault", "entry", name, "kind", req.Kind.Kind, "namespace", req.Namespace, "name", req.Name, "error", err)
		a = faultAnswer(name, req, err)
	}
	h.metrics.observe(name, a.result, h.now().Sub(start))
	return a.response()
}

func (h *handler) recovering(ctx context.Context, decide decider, req *admission.Request) (a answer, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			h.log.Error("panic in admission", "stack", string(debug.Stack()))
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return decide(ctx, req)
}

func faultAnswer(name entry, req *admission.Request, err error) answer {
	a := answer{result: resultFault}
	switch name {
	case entryRestamp:
		a.denial = fmt.Sprintf("podlapse cannot resolve this pod's policy now, so its keys cannot change: %v; try again", err)
	case entryRefresh:
		a.denial = fmt.Sprintf("podlapse cannot resolve the policy now: %v", err)
	case entryStamp, entryUnstamp:
		a.warnings = []string{fmt.Sprintf("podlapse admitted the pod unstamped, and will stamp it later: %v", err)}
		a.patch = patchAfterFault(req)
	case entryStampRun, entryUnstampRun, entryRestampRun:
		a.warnings = []string{fmt.Sprintf("podlapse could not stamp the run, and will stamp it later: %v", err)}
		a.patch = patchAfterFault(req)
	default:
		a.warnings = []string{fmt.Sprintf("podlapse skipped its %s step: %v", name, err)}
	}
	return a
}

// patchAfterFault undoes whatever the request did to the marks. If a run's settings changed, they no longer match.
func patchAfterFault(req *admission.Request) []jsonpatch.Operation {
	object, err := decodeMeta(req.Object.Raw)
	if err != nil {
		return nil
	}
	old, err := decodeMeta(req.OldObject.Raw)
	if err != nil {
		return withoutStamp(kindOf(req), object).patch(object)
	}
	return marksOn(kindOf(req), old).patch(object)
}

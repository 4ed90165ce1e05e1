package server

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"podlapse.io/podlapse/reaper/archive/delivery"
	"podlapse.io/podlapse/reaper/internal/limiter"
	"podlapse.io/podlapse/reaper/kube"
)

// httpError is a refusal whose text the agent may see.
type httpError struct {
	code int
	text string
}

func (e httpError) Error() string { return e.text }

// The refusals of a delivery. An agent gives a pod up only for ErrUnwanted.
var (
	ErrInvalid   error = httpError{http.StatusBadRequest, "the delivery is not valid"}
	ErrForbidden error = httpError{http.StatusForbidden, "forbidden"}
	ErrUnwanted  error = httpError{http.StatusGone, "the archive does not take this pod"}
	ErrDamaged   error = httpError{http.StatusUnprocessableEntity, "a log is damaged"}
	ErrBusy      error = httpError{http.StatusServiceUnavailable, "try again"}
)

const (
	// maxHeader is above the largest pod that an API server stores, in base64.
	maxHeader = 3 << 20
	// headerTime is all that a caller gets before it has said what it brings.
	headerTime = 10 * time.Second
)

// Deliveries takes pods from the nodes' agents.
type Deliveries struct {
	Authenticator authenticator.Request
	// AgentNamespace has the agents' service account.
	AgentNamespace string
	// Receive gets a delivery that is well formed, of a pod that names the caller's node.
	Receive func(ctx context.Context, node string, d *delivery.Delivery, pod *corev1.Pod, logs io.Reader) error
	// CheckRoom refuses a pod of a namespace as Receive would for want of room. leaving says that the pod goes in any case.
	CheckRoom func(node, namespace string, leaving bool) error
	Log       *slog.Logger
	Requests  *prometheus.CounterVec
}

// Handler serves delivery.Path.
func (d *Deliveries) Handler() http.Handler {
	turns := limiter.New(limiter.Limits{Total: 48, PerKey: 8})
	deliver := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		node, err := d.nodeOf(r)
		if err == nil {
			err = d.take(w, r, node, turns)
		}
		d.answer(w, node, err)
	})
	mux := http.NewServeMux()
	mux.Handle("POST "+delivery.Path, promhttp.InstrumentHandlerCounter(d.Requests, deliver))
	mux.HandleFunc("GET "+delivery.Path, d.ask)
	return mux
}

// ask answers an agent that wants to know whether it gets through, and perhaps whether a namespace has room.
func (d *Deliveries) ask(w http.ResponseWriter, r *http.Request) {
	node, err := d.nodeOf(r)
	query := r.URL.Query()
	if err == nil && query.Has("namespace") {
		err = d.CheckRoom(node, query.Get("namespace"), query.Get("leaving") == "true")
	}
	d.answer(w, node, err)
}

// nodeOf believes only the API server, which has written the node's name into the token of an agent's pod.
func (d *Deliveries) nodeOf(r *http.Request) (string, error) {
	caller, ok, err := d.Authenticator.AuthenticateRequest(r)
	switch {
	case kube.ReviewFailed(err):
		return "", fmt.Errorf("have an agent's token reviewed: %w", err)
	case !ok:
		return "", httpError{http.StatusUnauthorized, "the API server does not know these credentials"}
	}
	agent := serviceaccount.MakeUsername(d.AgentNamespace, delivery.AgentAccount)
	if caller.User.GetName() != agent {
		return "", fmt.Errorf("%w: only %s may deliver logs", ErrForbidden, agent)
	}
	nodes := caller.User.GetExtra()[serviceaccount.NodeNameKey]
	if len(nodes) != 1 {
		return "", fmt.Errorf("%w: the token names no node; it must be that of a pod", ErrForbidden)
	}
	return nodes[0], nil
}

func (d *Deliveries) take(w http.ResponseWriter, r *http.Request, node string, turns *limiter.Limiter) error {
	switch {
	case r.ContentLength < 0:
		return httpError{http.StatusLengthRequired, "a delivery must state its length"}
	case r.ContentLength > delivery.MaxBytes:
		return httpError{http.StatusRequestEntityTooLarge, fmt.Sprintf("a delivery may have %d bytes", delivery.MaxBytes)}
	}
	allow(w, turnWait+headerTime)
	waiting, stopWaiting := context.WithTimeout(r.Context(), turnWait)
	defer stopWaiting()
	if err := turns.Acquire(waiting, node); err != nil {
		return fmt.Errorf("%w: too many deliveries at once", ErrBusy)
	}
	defer turns.Release(node)
	allow(w, headerTime)
	decoder := json.NewDecoder(io.LimitReader(r.Body, maxHeader))
	var delivered delivery.Delivery
	if err := decoder.Decode(&delivered); err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	logs := bufio.NewReader(io.MultiReader(decoder.Buffered(), r.Body))
	if end, _ := logs.ReadByte(); end != '\n' {
		return fmt.Errorf("%w: no newline follows its description", ErrInvalid)
	}
	pod, err := delivered.Check(r.ContentLength - decoder.InputOffset() - 1)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	if pod.Spec.NodeName != node {
		return fmt.Errorf("%w: the pod ran on another node", ErrForbidden)
	}
	allow(w, delivery.Timeout(r.ContentLength))
	ctx, cancel := context.WithTimeout(r.Context(), delivery.Timeout(r.ContentLength))
	defer cancel()
	return d.Receive(ctx, node, &delivered, pod, logs)
}

func (d *Deliveries) answer(w http.ResponseWriter, node string, err error) {
	refusal, isRefusal := errors.AsType[httpError](err)
	switch {
	case err == nil:
		w.WriteHeader(http.StatusNoContent)
		return
	case isRefusal:
		// What is left of the body is not waited for.
		w.Header().Set("Connection", "close")
		http.Error(w, fmt.Sprintf("%.500s", err), refusal.code)
	default:
		http.Error(w, "the pod cannot be stored now; the archiver's log says why", http.StatusServiceUnavailable)
	}
	if node != "" && !errors.Is(err, ErrBusy) || !isRefusal {
		d.Log.Warn("did not take a delivery", "node", node, "error", err)
	}
}

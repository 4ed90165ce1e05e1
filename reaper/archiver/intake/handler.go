// Package intake takes the pods that the nodes' agents deliver, and hands them to commit.
package intake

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

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"podlapse.io/podlapse/reaper/archive/delivery"
	"podlapse.io/podlapse/reaper/archiver/commit"
	"podlapse.io/podlapse/reaper/internal/limiter"
	"podlapse.io/podlapse/reaper/kube"
)

// refusal is an error whose text the caller may see.
type refusal struct {
	code int
	text string
}

func (r refusal) Error() string { return r.text }

// The refusals of a delivery. An agent gives a pod up only for errUnwanted.
var (
	errInvalid     error = refusal{http.StatusBadRequest, "the delivery is not valid"}
	errForbidden   error = refusal{http.StatusForbidden, "forbidden"}
	errUnwanted    error = refusal{http.StatusGone, "the archive does not take this pod"}
	errDamaged     error = refusal{http.StatusUnprocessableEntity, "a log is damaged"}
	errBusy        error = refusal{http.StatusServiceUnavailable, "try again"}
	errAnotherNode       = fmt.Errorf("%w: %w", errForbidden, commit.ErrAnotherNode)
)

const (
	// maxHeader is above the largest pod that an API server stores, in base64.
	maxHeader = 3 << 20
	// headerTime is all that a caller gets before it has said what it brings.
	headerTime = 10 * time.Second
	// turnWait is how long a delivery may wait for its turn.
	turnWait = 10 * time.Second
)

// handler is the HTTP in front of a Receiver.
type handler struct {
	receiver      *Receiver
	authenticator authenticator.Request
	// agent is the user name of the agents' service account.
	agent string
	turns *limiter.Limiter
	log   *slog.Logger
}

// Handler serves delivery.Path to the agents of a namespace.
func (r *Receiver) Handler(authenticator authenticator.Request, agentNamespace string) http.Handler {
	h := &handler{
		receiver: r, authenticator: authenticator, agent: serviceaccount.MakeUsername(agentNamespace, delivery.AgentAccount),
		turns: limiter.New(limiter.Limits{Total: 48, PerKey: 8}), log: r.Log,
	}
	mux := http.NewServeMux()
	mux.Handle("POST "+delivery.Path, promhttp.InstrumentHandlerCounter(r.Metrics.Deliveries, http.HandlerFunc(h.deliver)))
	mux.HandleFunc("GET "+delivery.Path, h.ask)
	return mux
}

func (h *handler) deliver(w http.ResponseWriter, r *http.Request) {
	node, err := h.nodeOf(r)
	if err == nil {
		err = h.take(w, r, node)
	}
	h.answer(w, node, err)
}

// ask answers an agent that wants to know whether it gets through, and perhaps whether a namespace has room.
func (h *handler) ask(w http.ResponseWriter, r *http.Request) {
	node, err := h.nodeOf(r)
	query := r.URL.Query()
	if err == nil && query.Has("namespace") {
		err = h.receiver.checkRoom(node, query.Get("namespace"), query.Get("leaving") == "true")
	}
	h.answer(w, node, err)
}

// nodeOf believes only the API server, which has written the node's name into the token of an agent's pod.
func (h *handler) nodeOf(r *http.Request) (string, error) {
	caller, ok, err := h.authenticator.AuthenticateRequest(r)
	switch {
	case kube.ReviewFailed(err):
		return "", fmt.Errorf("have an agent's token reviewed: %w", err)
	case !ok:
		return "", refusal{http.StatusUnauthorized, "the API server does not know these credentials"}
	}
	if caller.User.GetName() != h.agent {
		return "", fmt.Errorf("%w: only %s may deliver logs", errForbidden, h.agent)
	}
	nodes := caller.User.GetExtra()[serviceaccount.NodeNameKey]
	if len(nodes) != 1 {
		return "", fmt.Errorf("%w: the token names no node; it must be that of a pod", errForbidden)
	}
	return nodes[0], nil
}

func (h *handler) take(w http.ResponseWriter, r *http.Request, node string) error {
	switch {
	case r.ContentLength < 0:
		return refusal{http.StatusLengthRequired, "a delivery must state its length"}
	case r.ContentLength > delivery.MaxBytes:
		return refusal{http.StatusRequestEntityTooLarge, fmt.Sprintf("a delivery may have %d bytes", delivery.MaxBytes)}
	}
	allow(w, turnWait+headerTime)
	patience, stopWaiting := context.WithTimeout(r.Context(), turnWait)
	defer stopWaiting()
	if h.turns.Acquire(patience, node) != nil {
		return fmt.Errorf("%w: too many deliveries at once", errBusy)
	}
	defer h.turns.Release(node)
	allow(w, headerTime)
	decoder := json.NewDecoder(io.LimitReader(r.Body, maxHeader))
	var delivered delivery.Delivery
	if err := decoder.Decode(&delivered); err != nil {
		return fmt.Errorf("%w: %w", errInvalid, err)
	}
	logs := bufio.NewReader(io.MultiReader(decoder.Buffered(), r.Body))
	if end, _ := logs.ReadByte(); end != '\n' {
		return fmt.Errorf("%w: no newline follows its description", errInvalid)
	}
	pod, err := delivered.Check(r.ContentLength - decoder.InputOffset() - 1)
	if err != nil {
		return fmt.Errorf("%w: %w", errInvalid, err)
	}
	if pod.Spec.NodeName != node {
		return errAnotherNode
	}
	allow(w, delivery.Timeout(r.ContentLength))
	ctx, cancel := context.WithTimeout(r.Context(), delivery.Timeout(r.ContentLength))
	defer cancel()
	return h.receiver.receive(ctx, node, &delivered, pod, logs)
}

// allow replaces the server's own deadlines, which apply if it fails.
func allow(w http.ResponseWriter, length time.Duration) {
	connection := http.NewResponseController(w)
	_ = connection.SetReadDeadline(time.Now().Add(length))
	_ = connection.SetWriteDeadline(time.Now().Add(length + time.Second))
}

func (h *handler) answer(w http.ResponseWriter, node string, err error) {
	refused, isRefusal := errors.AsType[refusal](err)
	switch {
	case err == nil:
		w.WriteHeader(http.StatusNoContent)
		return
	case isRefusal:
		// What is left of the body is not waited for.
		w.Header().Set("Connection", "close")
		http.Error(w, fmt.Sprintf("%.500s", err), refused.code)
	default:
		http.Error(w, "the pod cannot be stored now; the archiver's log says why", http.StatusServiceUnavailable)
	}
	// A stranger must not fill the log, and a refusal for want of room is routine.
	isRoutine := isRefusal && (node == "" || errors.Is(err, errBusy))
	if !isRoutine {
		h.log.Warn("did not take a delivery", "node", node, "error", err)
	}
}

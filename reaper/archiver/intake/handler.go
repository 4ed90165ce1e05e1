// Package intake takes the pods that the nodes' agents deliver, and hands them to commit. It does the same with
// the interim copy of a pod whose delivery will not come.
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
	"strings"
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
	errOutOfStep   error = refusal{http.StatusConflict, "send the logs from their start"}
	errBusy        error = refusal{http.StatusServiceUnavailable, "try again"}
	errAnotherNode       = fmt.Errorf("%w: %w", errForbidden, commit.ErrAnotherNode)
)

const (
	// maxHeader is above the largest pod that an API server stores, in base64.
	maxHeader = 3 << 20
	// headerTime is all that a caller gets before it has said what it brings.
	headerTime = 10 * time.Second
)

// turns bounds one sort of request, and how long each may wait.
type turns struct {
	*limiter.Limiter
	wait time.Duration
}

// sender is an agent: its node, and the UID of its pod.
type sender struct{ node, pod string }

// handler is the HTTP in front of a Receiver.
type handler struct {
	receiver      *Receiver
	authenticator authenticator.Request
	// agent is the user name of the agents' service account.
	agent string
	// Updates have turns of their own, so that they hold up no pod that has ended.
	deliveries, updates turns
	log                 *slog.Logger
}

// Handler serves delivery.Path and delivery.UpdatePath to the agents of a namespace.
func (r *Receiver) Handler(authenticator authenticator.Request, agentNamespace string) http.Handler {
	h := &handler{
		receiver: r, authenticator: authenticator, agent: serviceaccount.MakeUsername(agentNamespace, delivery.AgentAccount),
		deliveries: turns{Limiter: limiter.New(limiter.Limits{Total: 48, PerKey: 8}), wait: 10 * time.Second},
		updates:    turns{Limiter: limiter.New(limiter.Limits{Total: 32, PerKey: 2}), wait: time.Second},
		log:        r.Log,
	}
	mux := http.NewServeMux()
	mux.Handle("POST "+delivery.Path, promhttp.InstrumentHandlerCounter(r.Metrics.Deliveries, h.serve(h.takeDelivery)))
	mux.Handle("POST "+delivery.UpdatePath, promhttp.InstrumentHandlerCounter(r.Metrics.Updates, h.serve(h.takeUpdate)))
	mux.Handle("GET "+delivery.Path, h.serve(h.ask))
	return mux
}

func (h *handler) serve(take func(http.ResponseWriter, *http.Request, sender) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		from, err := h.senderOf(r)
		if err == nil {
			err = take(w, r, from)
		}
		h.answer(w, from.node, err)
	}
}

// ask answers an agent that wants to know whether it gets through, and perhaps whether a namespace has room.
func (h *handler) ask(_ http.ResponseWriter, r *http.Request, from sender) error {
	query := r.URL.Query()
	if !query.Has("namespace") {
		return nil
	}
	return h.receiver.checkRoom(from.node, query.Get("namespace"), query.Get("leaving") == "true")
}

// senderOf believes only the API server, which has written the node's name into the token of an agent's pod.
func (h *handler) senderOf(r *http.Request) (sender, error) {
	caller, ok, err := h.authenticator.AuthenticateRequest(r)
	switch {
	case kube.ReviewFailed(err):
		return sender{}, fmt.Errorf("have an agent's token reviewed: %w", err)
	case !ok:
		return sender{}, refusal{http.StatusUnauthorized, "the API server does not know these credentials"}
	}
	if caller.User.GetName() != h.agent {
		return sender{}, fmt.Errorf("%w: only %s may deliver logs", errForbidden, h.agent)
	}
	extra := caller.User.GetExtra()
	nodes := extra[serviceaccount.NodeNameKey]
	if len(nodes) != 1 {
		return sender{}, fmt.Errorf("%w: the token names no node; it must be that of a pod", errForbidden)
	}
	return sender{node: nodes[0], pod: strings.Join(extra[serviceaccount.PodUIDKey], "")}, nil
}

// open waits for the request's turn, and decodes its first line. Unless it fails, the turn must be released.
func open(w http.ResponseWriter, r *http.Request, from sender, turns turns, description any) (texts *io.LimitedReader, err error) {
	switch {
	case r.ContentLength < 0:
		return nil, refusal{http.StatusLengthRequired, "a delivery must state its length"}
	case r.ContentLength > delivery.MaxBytes:
		return nil, refusal{http.StatusRequestEntityTooLarge, fmt.Sprintf("a delivery may have %d bytes", delivery.MaxBytes)}
	}
	allow(w, turns.wait+headerTime)
	patience, stopWaiting := context.WithTimeout(r.Context(), turns.wait)
	defer stopWaiting()
	if turns.Acquire(patience, from.node) != nil {
		return nil, fmt.Errorf("%w: too many deliveries at once", errBusy)
	}
	allow(w, headerTime)
	texts, err = decodeFirstLine(r, description)
	if err != nil {
		turns.Release(from.node)
		return nil, fmt.Errorf("%w: %w", errInvalid, err)
	}
	return texts, nil
}

func decodeFirstLine(r *http.Request, description any) (rest *io.LimitedReader, err error) {
	decoder := json.NewDecoder(io.LimitReader(r.Body, maxHeader))
	if err := decoder.Decode(description); err != nil {
		return nil, err
	}
	body := bufio.NewReader(io.MultiReader(decoder.Buffered(), r.Body))
	if end, _ := body.ReadByte(); end != '\n' {
		return nil, errors.New("no newline follows its description")
	}
	return &io.LimitedReader{R: body, N: r.ContentLength - decoder.InputOffset() - 1}, nil
}

func (h *handler) takeDelivery(w http.ResponseWriter, r *http.Request, from sender) error {
	var delivered delivery.Delivery
	texts, err := open(w, r, from, h.deliveries, &delivered)
	if err != nil {
		return err
	}
	defer h.deliveries.Release(from.node)
	timeout := delivery.Timeout(r.ContentLength)
	allow(w, timeout)
	var used *completed
	if delivered.Rest != nil {
		used, err = h.receiver.complete(from, &delivered, texts)
		if err != nil {
			return err
		}
		defer used.release()
		texts = used.texts
		timeout = delivery.Timeout(texts.N)
		allow(w, timeout)
	}
	pod, err := delivered.Check(texts.N)
	if err != nil {
		return used.explain(fmt.Errorf("%w: %w", errInvalid, err))
	}
	if pod.Spec.NodeName != from.node || !used.isOf(pod) {
		return errAnotherNode
	}
	ctx, cancel := context.WithTimeout(r.Context(), timeout)
	defer cancel()
	return used.explain(h.receiver.receive(ctx, &delivered, pod, texts, used))
}

func (h *handler) takeUpdate(w http.ResponseWriter, r *http.Request, from sender) error {
	var update delivery.Update
	pieces, err := open(w, r, from, h.updates, &update)
	if err != nil {
		return err
	}
	defer h.updates.Release(from.node)
	if err := update.Check(pieces.N); err != nil {
		return fmt.Errorf("%w: %w", errInvalid, err)
	}
	allow(w, delivery.UpdateTimeout(r.ContentLength))
	ctx, cancel := context.WithTimeout(r.Context(), delivery.UpdateTimeout(r.ContentLength))
	defer cancel()
	return h.receiver.update(ctx, from, &update, pieces)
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
	isRoutine := isRefusal && (node == "" || errors.Is(err, errBusy) || errors.Is(err, errOutOfStep))
	if !isRoutine {
		h.log.Warn("did not take a delivery", "node", node, "error", err)
	}
}

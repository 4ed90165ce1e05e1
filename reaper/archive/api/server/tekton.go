package server

import (
	"bufio"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/apimachinery/pkg/labels"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/logtext"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/stamp"
)

// Tekton is the route from which Tekton's Dashboard takes the log of a pod that has gone. That forwards no user.
type Tekton struct {
	// Password is asked for each request, so that a new one applies at once.
	Password   func() (string, error)
	Namespaces []string
}

const taskRun stamp.Kind = "TaskRun.tekton.dev"

// Handler serves /NAMESPACE/POD/CONTAINER.
func (t Tekton) Handler(config *Config) http.Handler {
	const timeout = 10 * time.Minute
	turns := newSlots(32, 32)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{namespace}/{name}/{container}", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), timeout)
		defer cancel()
		req := &request{Config: config, Request: r.WithContext(ctx), namespace: r.PathValue("namespace")}
		if err := t.admit(w, req); err != nil {
			req.fail(w, err)
			return
		}
		allow(w, timeout)
		if !turns.take(ctx, "") {
			req.fail(w, httpError{http.StatusServiceUnavailable, "too many requests at once; try again"})
			return
		}
		defer turns.release("")
		req.fail(w, req.stepLog(w))
	})
	return promhttp.InstrumentHandlerCounter(config.Requests, mux)
}

func (t Tekton) admit(w http.ResponseWriter, r *request) error {
	password, err := t.Password()
	if err != nil {
		return fmt.Errorf("read the password for Tekton's Dashboard: %w", err)
	}
	_, given, _ := r.BasicAuth()
	// Digests have one length, so the time says nothing of the password's.
	want, got := sha256.Sum256([]byte(password)), sha256.Sum256([]byte(given))
	switch {
	case subtle.ConstantTimeCompare(want[:], got[:]) != 1:
		w.Header().Set("WWW-Authenticate", `Basic realm="podlapse"`)
		return httpError{http.StatusUnauthorized, "this route takes the password from the chart's archive.tekton.passwordSecret"}
	case !slices.Contains(t.Namespaces, r.namespace):
		return httpError{http.StatusForbidden, "this namespace is not in the chart's archive.tekton.namespaces"}
	case !archive.ValidName(r.PathValue("name")):
		return invalid("a name")
	}
	return nil
}

// taskPod finds the newest TaskRun's pod of a name that was made while the TaskRun ran, since a later one may have the same name.
func (r *request) taskPod() (*archive.Record, error) {
	start, err := r.optionalTime("startTime")
	if err != nil {
		return nil, err
	}
	end, err := r.optionalTime("completionTime")
	if err != nil {
		return nil, err
	}
	present, err := r.present(r.namespace)
	if err != nil {
		return nil, err
	}
	found, err := r.Store.Search(r.Context(), present, &store.Query{
		Name: r.PathValue("name"), Selector: labels.Everything(), Limit: store.MaxItems,
		Visible: func(pod *archive.Record) bool { return len(pod.Owners) > 0 && pod.Owners[0].Kind == taskRun },
	})
	if err != nil {
		return nil, err
	}
	// The times come from another clock than the pod's, so one that fits only roughly is taken if none fits well.
	for _, slack := range []time.Duration{0, 5 * time.Second} {
		for _, pod := range found.Items {
			if !pod.CreatedAt.Before(start.Add(-slack)) && (end.IsZero() || !pod.CreatedAt.After(end.Add(slack))) {
				return pod, nil
			}
		}
	}
	return nil, errNotArchived
}

func (r *request) optionalTime(parameter string) (time.Time, error) {
	// An unescaped plus sign arrives as a space.
	text := strings.ReplaceAll(r.URL.Query().Get(parameter), " ", "+")
	if text == "" {
		return time.Time{}, nil
	}
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return at, invalid(parameter)
	}
	return at, nil
}

// stepLog has no other place than the text itself to say that a log is not whole.
func (r *request) stepLog(w http.ResponseWriter) error {
	pod, err := r.taskPod()
	if err != nil {
		return err
	}
	container := r.PathValue("container")
	log, _ := pod.Log(container, pod.WasStoppedByRestart(container))
	if !log.Stored() {
		return errNotArchived
	}
	object, err := r.Store.Read(r.Context(), pod.Folder().Log(log))
	if err != nil {
		return err
	}
	defer object.Close()
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	out := bufio.NewWriter(w)
	defer out.Flush()
	for _, caveat := range log.Caveats() {
		fmt.Fprintf(out, "[podlapse] %s\n", caveat)
	}
	if err := copyWithoutTimes(out, object); err != nil && r.Context().Err() == nil {
		r.Log.Warn("could not send a log to Tekton's Dashboard", "namespace", pod.Namespace, "pod", pod.Name, "error", err)
		fmt.Fprint(out, "\n[podlapse] the rest of this log could not be read\n")
	}
	return nil
}

func copyWithoutTimes(out io.Writer, gzipped io.Reader) error {
	text, err := gzip.NewReader(gzipped)
	if err != nil {
		return err
	}
	lines := bufio.NewReader(text)
	for startsLine := true; ; {
		part, readErr := lines.ReadSlice('\n')
		if startsLine {
			_, part, _ = logtext.CutTimestamp(part)
		}
		startsLine = readErr == nil
		_, err := out.Write(part)
		switch {
		case err != nil, errors.Is(readErr, io.EOF):
			return err
		case readErr != nil && !errors.Is(readErr, bufio.ErrBufferFull):
			return readErr
		}
	}
}

package server

import (
	"bufio"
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

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/diagnose"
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

const dashboardBudget = 32 * downloadBytes

const taskRun stamp.Kind = "TaskRun.tekton.dev"

// Handler serves /NAMESPACE/POD/CONTAINER.
func (t Tekton) Handler(config *Config) http.Handler {
	// The Dashboard has memory of its own, since it is one caller for all of its users.
	l := newLimits()
	downloads := l.download
	downloads.budget = newBudget(dashboardBudget, dashboardBudget)
	serve := func(w http.ResponseWriter, r *http.Request) error {
		if err := t.admit(w, r); err != nil {
			return err
		}
		allow(w, turnWait+downloads.timeout)
		turn, err := downloads.begin(r.Context(), "")
		if err != nil {
			return err
		}
		defer turn.end()
		holdingsOf(r.Context()).add(turn.share, false)
		return sendStepLog(config, w, r.WithContext(turn.ctx))
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{namespace}/{name}/{container}", func(w http.ResponseWriter, r *http.Request) {
		err := serve(w, r)
		config.fail(w, r, err)
	})
	return promhttp.InstrumentHandlerCounter(config.Requests, holding(mux, l))
}

// allow replaces the server's own deadlines, which apply if it fails.
func allow(w http.ResponseWriter, length time.Duration) {
	connection := http.NewResponseController(w)
	_ = connection.SetReadDeadline(time.Now().Add(length))
	_ = connection.SetWriteDeadline(time.Now().Add(length + time.Second))
}

func (t Tekton) admit(w http.ResponseWriter, r *http.Request) error {
	password, err := t.Password()
	if err != nil {
		return fmt.Errorf("read the password for Tekton's Dashboard: %w", err)
	}
	_, given, _ := r.BasicAuth()
	// Digests have one length, so the time says nothing of the password's.
	want := sha256.Sum256([]byte(password))
	got := sha256.Sum256([]byte(given))
	switch {
	case subtle.ConstantTimeCompare(want[:], got[:]) != 1:
		w.Header().Set("WWW-Authenticate", `Basic realm="podlapse"`)
		return refuse(http.StatusUnauthorized, "this route takes the password from the chart's archive.tekton.passwordSecret")
	case !slices.Contains(t.Namespaces, r.PathValue("namespace")):
		return refuse(http.StatusForbidden, "this namespace is not in the chart's archive.tekton.namespaces")
	case !archive.ValidName(r.PathValue("name")):
		return api.Invalid("a name")
	}
	return nil
}

// taskPod finds the newest TaskRun's pod of a name that was made while the TaskRun ran, since a later one may have the same name.
func taskPod(config *Config, r *http.Request) (*store.Saved, error) {
	start, err := optionalTime(r, "startTime")
	if err != nil {
		return nil, err
	}
	end, err := optionalTime(r, "completionTime")
	if err != nil {
		return nil, err
	}
	present, err := config.present(r.Context(), r.PathValue("namespace"))
	if err != nil {
		return nil, err
	}
	// The times come from another clock than the pod's, so one that fits only roughly is taken if none fits well.
	for _, slack := range []time.Duration{0, 5 * time.Second} {
		fits := func(pod *archive.Record) bool {
			tooEarly := pod.CreatedAt.Before(start.Add(-slack))
			tooLate := !end.IsZero() && pod.CreatedAt.After(end.Add(slack))
			return isOfTaskRun(pod) && !tooEarly && !tooLate
		}
		selection := store.Selection{Namespaces: present, Query: api.Query{Name: r.PathValue("name"), Limit: 1}, Visible: fits}
		found, err := config.Store.Search(r.Context(), selection, smallRoom)
		if err != nil {
			return nil, err
		}
		if len(found.Items) > 0 {
			return found.Items[0], nil
		}
	}
	return nil, errNotArchived
}

func isOfTaskRun(pod *archive.Record) bool {
	return len(pod.Owners) > 0 && pod.Owners[0].Kind == taskRun
}

func optionalTime(r *http.Request, parameter string) (time.Time, error) {
	// An unescaped plus sign arrives as a space.
	text := strings.ReplaceAll(r.URL.Query().Get(parameter), " ", "+")
	if text == "" {
		return time.Time{}, nil
	}
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return at, api.Invalid(parameter)
	}
	return at, nil
}

// sendStepLog has no other place than the text itself to say that a log is not whole.
func sendStepLog(config *Config, w http.ResponseWriter, r *http.Request) error {
	pod, err := taskPod(config, r)
	if err != nil {
		return err
	}
	container := r.PathValue("container")
	log, _ := pod.Log(container, diagnose.WasStoppedByRestart(pod.Record, container))
	if !log.Stored() {
		return errNotArchived
	}
	object, err := pod.OpenLog(r.Context(), log)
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
	err = copyWithoutTimes(out, object)
	if err != nil && r.Context().Err() == nil {
		config.Log.Warn("could not send a log to Tekton's Dashboard", "namespace", pod.Namespace, "pod", pod.Name, "error", err)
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

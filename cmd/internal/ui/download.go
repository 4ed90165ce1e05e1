package ui

import (
	"io"
	"mime"
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/cmd/internal/inspect/finder"
	"podlapse.io/podlapse/reaper/archive"
)

// download sends a log as "kubectl logs --timestamps" prints it, as a file that no browser renders.
func (v *visit) download(w http.ResponseWriter) {
	log, name, err := v.openLog()
	if err != nil {
		v.serve(w, func(*visit) (view, error) { return nil, err })
		return
	}
	defer log.Close()
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	w.Header().Set("Content-Security-Policy", "default-src 'none'; sandbox allow-downloads")
	if _, err := io.Copy(w, log); err != nil {
		// The browser then shows a failed download, and not a file that looks whole.
		panic(http.ErrAbortHandler)
	}
}

// openLog puts the state of a log that is not whole into the name of its file.
func (v *visit) openLog() (log *finder.Log, fileName string, err error) {
	if !archive.ValidName(v.name) {
		return nil, "", errNoSuchPage
	}
	if err := v.checkNamespace(); err != nil {
		return nil, "", err
	}
	pod, err := v.finder.Named(v.ctx, v.name, types.UID(v.parameter("uid")))
	if err != nil {
		return nil, "", err
	}
	attempt, err := v.attemptOf(pod, pod.Outline())
	if err != nil {
		return nil, "", err
	}
	log, err = v.logFinder().OpenLog(v.ctx, pod, attempt.Container, attempt.Request())
	if err != nil {
		return nil, "", err
	}
	parts := []string{pod.Name, attempt.Container}
	if parameter := attemptParameter(attempt.Number, attempt.Previous); parameter != "" {
		parts = append(parts, "attempt-"+parameter)
	}
	if log.Stored != nil && log.Stored.State != archive.Saved {
		parts = append(parts, string(log.Stored.State))
	}
	if log.Doubt != "" {
		parts = append(parts, string(archive.Unverified))
	}
	return log, strings.Join(parts, ".") + ".log", nil
}

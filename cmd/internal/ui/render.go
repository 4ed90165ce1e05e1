package ui

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"io"
	"net/http"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"podlapse.io/podlapse/cmd/internal/inspect/explain"
	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

//go:embed templates
var templateFiles embed.FS

// view is the content of a page.
type view interface {
	frame() frame
}

// frame is what surrounds a view.
type frame struct {
	template string
	// status is zero for 200.
	status int
	Title  string
	// Above are the pages between the namespace and this one, the highest first.
	Above []choice
	// HasSearch says that the view has the field which the header would.
	HasSearch bool
	// IsLog gives the view all of the window's width.
	IsLog bool
	// These are filled in by serve.
	Namespace, Source string
	Here              link
	Warnings          []string
	View              view
}

// Keep gives another page's link this one's period, if it has any.
func (f frame) Keep(to link) link { return to.inPeriodOf(f.Here) }

// Home is the first page.
func (frame) Home() link { return link{path: "/"} }

func parseTemplates(rules *owners.Table) *template.Template {
	functions := template.FuncMap{
		"namespaceLink": namespaceLink,
		"workloadLink":  func(namespace, workload string) link { return workloadLink(rules, namespace, workload) },
		"brief":         brief,
		"withTimes":     withTimes,
		"change":        explain.DescribeChange,
		"objectLink":    func(namespace string, ref stamp.Ref) link { return objectLink(rules, namespace, ref) },
		"kind":          func(kind stamp.Kind) string { return kind.GroupKind().Kind },
		"count":         output.Count,
		"lower":         strings.ToLower,
		"seconds":       func(n int64) string { return duration.HumanDuration(time.Duration(n) * time.Second) },
		"took":          took,
		"exact":         func(at time.Time) string { return at.UTC().Format(time.RFC3339Nano) },
		"percent":       func(share float64) string { return fmt.Sprintf("%.2f%%", 100*share) },
	}
	return template.Must(template.New("").Funcs(functions).ParseFS(templateFiles, "templates/*.html"))
}

func (v *visit) serve(w http.ResponseWriter, build func(*visit) (view, error)) {
	var content view
	err := v.checkNamespace()
	if err == nil {
		content, err = build(v)
	} else {
		v.namespace = ""
	}
	if err != nil {
		content = v.problemOf(err)
	}
	f := content.frame()
	f.View = content
	f.Namespace = v.namespace
	f.Here = v.here
	f.Warnings = v.warnings.lines
	f.Source = "archive only"
	if v.Cluster != nil {
		f.Source = v.Cluster.Name
	}
	allow(w, sendTime)
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(max(f.status, http.StatusOK))
	page := &safeWriter{to: w}
	err = v.templates.ExecuteTemplate(page, f.template, f)
	if err == nil {
		err = page.flush()
	}
	switch {
	case page.isBroken:
		// The browser then shows a failure, and not a page that looks whole.
		panic(http.ErrAbortHandler)
	case err != nil:
		fmt.Fprintf(w, "<p>The rest of this page could not be made: %s</p>", template.HTMLEscapeString(output.Safe(err.Error())))
	}
}

// safeWriter sends a page as it is made. The templates have no control characters, so any that are left came from users,
// and could hide or reorder text.
type safeWriter struct {
	to       io.Writer
	pending  []byte
	isBroken bool
}

func (s *safeWriter) Write(part []byte) (int, error) {
	const batchBytes = 16 << 10
	// No character, colour code or line ending goes on past the end of a tag.
	if len(s.pending) >= batchBytes && bytes.HasSuffix(s.pending, []byte(">")) {
		if err := s.flush(); err != nil {
			return 0, err
		}
	}
	s.pending = append(s.pending, part...)
	return len(part), nil
}

func (s *safeWriter) flush() error {
	_, err := io.WriteString(s.to, output.SafeText(string(s.pending)))
	s.pending = s.pending[:0]
	s.isBroken = err != nil
	return err
}

// Package lint runs the validating webhook's checks on files.
package lint

import (
	"cmp"
	"context"
	"io"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/files"
	"podlapse.io/podlapse/cmd/internal/flags"
	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/webhook"
	"podlapse.io/podlapse/webhook/policy"
)

// linter checks files against one install's defaults, profiles and owner rules.
type linter struct {
	// Stamper is Install's, until the files have said more of the install.
	Stamper *webhook.Stamper
	Install *flags.Install
	// Namespace holds the objects that name none; empty means "default".
	Namespace string
	Progress  *output.Progress
}

// Check reads all the files first, since a Namespace may follow its objects.
func (l *linter) Check(ctx context.Context, paths []string, stdin io.Reader) (*Report, error) {
	defer l.Progress.Clear()
	report, namespaces := &Report{}, map[string]*metav1.ObjectMeta{}
	var subjects []*subject
	var published []*files.Object
	err := files.Read(paths, stdin, report.addFault, func(object *files.Object) error {
		report.objects++
		l.Progress.Show("Reading objects", report.objects, 0)
		if s := newSubject(object, l.Stamper.Resolver.Rules()); s != nil {
			subjects = append(subjects, s)
			if s.kind == namespaceKind {
				namespaces[s.Name] = s.meta()
			}
		}
		if isPublishedSettings(object) {
			published = append(published, object)
		}
		return ctx.Err()
	})
	if err != nil {
		return nil, err
	}
	report.findings = append(report.findings, l.adopt(published)...)
	for _, s := range subjects {
		name := cmp.Or(s.Namespace, l.Namespace, metav1.NamespaceDefault)
		report.findings = append(report.findings, l.check(s, cmp.Or(namespaces[name], &metav1.ObjectMeta{Name: name}))...)
	}
	slices.SortStableFunc(report.findings, func(a, b finding) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	return report, nil
}

func (l *linter) check(s *subject, namespace *metav1.ObjectMeta) []finding {
	found := s.typeErrors()
	whole, err := s.withStrings()
	if err != nil {
		return append(found, s.finding(s.Position.Line, policy.Error, err.Error()))
	}
	if line, ok := s.firstOfOurs(ownMetadata); ok && ownsNoPods(s.kind) {
		found = append(found, s.finding(line, policy.Warning, misplaced(s.Kind)))
	}
	for _, f := range l.Stamper.Validate(whole, namespace) {
		found = append(found, s.locate(f))
	}
	return found
}

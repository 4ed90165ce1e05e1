package archive

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/archive/api"
)

// erasure is what the archiver has said of one request.
type erasure struct {
	request  api.Erasure
	progress *output.Progress

	hasBegun bool
	items    []item
	// end is nil if the answer broke off, and err then says why.
	end *api.EraseEnd
	err error
}

type item struct{ *api.EraseItem }

// ObjectName implements output.Named.
func (i item) ObjectName() (schema.GroupKind, string) { return i.Kind.GroupKind(), i.Name }

func (e *erasure) note(reply api.EraseReply) error {
	e.hasBegun = true
	switch {
	case reply.Item != nil:
		e.items = append(e.items, item{reply.Item})
	case e.request.Confirm && reply.Selected > 0:
		e.progress.Show(fmt.Sprintf("Searched %d, erased", reply.Searched), reply.Erased, reply.Selected)
	case e.request.Expired:
		e.progress.Show("Expired", len(e.items), 0)
	default:
		e.progress.Show("Searching", reply.Searched, 0)
	}
	return nil
}

func (e *erasure) print(w io.Writer, format output.Format, namespaces bool) error {
	slices.SortFunc(e.items, func(a, b item) int {
		return cmp.Or(b.Finished.Compare(a.Finished), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	if err := output.SortItems(format, e.items); err != nil {
		return err
	}
	if format.Structured() {
		format.Warnings = slices.Concat(e.remains(), e.gaps())
		return output.WriteItems(w, format, slices.Values(e.items))
	}
	row := func(namespace, uid string, cells ...string) []string {
		if namespaces {
			cells = slices.Insert(cells, 0, namespace)
		}
		if format.Wide() {
			cells = slices.Insert(cells, len(cells)-1, uid)
		}
		return cells
	}
	now := time.Now()
	table := format.Table(row("NAMESPACE", "UID", "NAME", "KIND", "OUTCOME", "FINISHED", "OWNER", "SIZE", "RESULT", "WHY")...)
	for _, i := range e.items {
		table.Row(row(
			i.Namespace, string(i.UID), i.Name, i.Kind.GroupKind().Kind, i.Outcome, output.Relative(i.Finished, now), i.Owner,
			output.Bytes(i.Bytes), string(i.Result), i.Why,
		)...)
	}
	return table.Write(w)
}

func (e *erasure) count(results ...api.EraseResult) (n int, bytes int64) {
	for _, i := range e.items {
		if slices.Contains(results, i.Result) {
			n++
			bytes += i.Bytes
		}
	}
	return n, bytes
}

func (e *erasure) isIncomplete() bool {
	held, _ := e.count(api.KeptByHold)
	return e.end == nil || len(e.end.Incomplete) > 0 || (held > 0 && e.request.Confirm)
}

// summarize writes what is left, and then the counts.
func (e *erasure) summarize(w io.Writer) {
	output.Warn(w, e.remains()...)
	for _, gap := range e.gaps() {
		output.Linef(w, "error: %s", gap)
	}
	if e.end == nil {
		output.Linef(w, "interrupted: %s", e.counts())
		return
	}
	verb := "would go"
	if e.request.Confirm {
		verb = "went"
	}
	for _, lowered := range e.end.Lowered {
		output.Linef(w, "the retention of namespace %s %s from %s to %s", lowered.Namespace, verb, lowered.Applied, lowered.Waiting)
	}
	output.Linef(w, "%s", e.counts())
}

// gaps says why the erasure is not complete.
func (e *erasure) gaps() []string {
	switch {
	case e.end != nil:
		return e.end.Incomplete
	case e.request.Confirm:
		return []string{fmt.Sprintf("%v; more may have been erased than is listed, so run it again", e.err)}
	}
	return []string{fmt.Sprintf("%v; more may match than is listed, so run it again", e.err)}
}

// remains says what the erasure cannot remove.
func (e *erasure) remains() []string {
	if e.end == nil {
		return e.stillLive()
	}
	return append(e.stillLive(), e.end.Remains...)
}

// maxNamed is how many objects a warning names.
const maxNamed = 10

func (e *erasure) stillLive() []string {
	live := slices.DeleteFunc(slices.Clone(e.items), func(i item) bool { return !i.StillExists })
	if len(live) == 0 {
		return nil
	}
	var names []string
	for _, i := range live[:min(len(live), maxNamed)] {
		names = append(names, i.Namespace+"/"+i.Name)
	}
	if len(live) > maxNamed {
		names = append(names, fmt.Sprintf("and %d more", len(live)-maxNamed))
	}
	const text = "these still exist, so the cluster has their manifests and a pod's node its log; delete them: "
	return []string{text + strings.Join(names, ", ")}
}

func (e *erasure) counts() string {
	verb := "would be erased"
	if e.request.Confirm {
		verb = "erased"
	}
	n, bytes := e.count(api.WouldBeErased, api.Erased)
	text := fmt.Sprintf("%s %s (%s)", output.Copies(n), verb, output.Bytes(bytes))
	if e.request.Pattern != "" && e.end != nil {
		text += fmt.Sprintf(", of %d searched", e.end.Searched)
	}
	if already, _ := e.count(api.AlreadyErased); already > 0 {
		text += fmt.Sprintf(", %d erased before", already)
	}
	if held, _ := e.count(api.KeptByHold); held > 0 {
		text += fmt.Sprintf(", %d held, which --include-held would take", held)
	}
	wouldLower := e.end != nil && len(e.end.Lowered) > 0
	if !e.request.Confirm && (n > 0 || wouldLower) {
		text += "; add --confirm to erase"
	}
	return text
}

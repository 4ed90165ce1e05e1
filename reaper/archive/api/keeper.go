package api

import (
	"context"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/stamp"
)

// Keeper looks after the archive with one caller's rights. No page has one.
type Keeper interface {
	// Erase passes on each reply but the last, which it returns.
	Erase(ctx context.Context, q Query, e Erasure, visit func(EraseReply) error) (*EraseEnd, error)
	// Hold sets the hold on the copies of the pod or run that a query names, or ends it for the zero Hold.
	Hold(ctx context.Context, q Query, hold stamp.Hold) (*Held, error)
	// Usage sums up one namespace by workload, or all by namespace.
	Usage(ctx context.Context, q Query) (*Usage, error)
}

// Erasure is what a request to erase has beside its query. It is the request's body, so that no log of URLs gets the pattern.
type Erasure struct {
	// Pattern narrows the query to what has a match anywhere.
	Pattern    string `json:"pattern,omitempty"`
	Fixed      bool   `json:"fixed,omitempty"`
	IgnoreCase bool   `json:"ignoreCase,omitempty"`
	// Expired selects, in place of a query, what a shorter retention would remove.
	Expired     bool `json:"expired,omitempty"`
	IncludeHeld bool `json:"includeHeld,omitempty"`
	// Confirm is false for a preview.
	Confirm bool `json:"confirm,omitempty"`
}

// Check refuses an erasure that selects nothing in particular.
func (e Erasure) Check(q Query) error {
	hasNames := q.Name != "" || q.HasOwner() || q.UID != ""
	selector, _ := q.LabelSelector() // ForErase refuses a bad one.
	hasLabels := q.Selector != "" && (selector == nil || !selector.Empty())
	hasFilters := hasLabels || len(q.Outcomes) > 0 || q.Since.Unix() > 0 || !q.Until.IsZero()
	selects := hasNames || hasFilters || e.Pattern != ""
	switch {
	case e.Expired && (selects || e.IncludeHeld || q.Limit > 0):
		return &RefusalError{Code: http.StatusBadRequest, Text: "--expired takes a namespace, or -A, and no other selection"}
	case !e.Expired && !selects:
		const advice = "say what to erase: a pod, KIND/NAME, --grep, a filter such as --until, or --expired"
		return &RefusalError{Code: http.StatusBadRequest, Text: advice}
	}
	return nil
}

// EraseResult is what has become of one pod or run.
type EraseResult string

// The results.
const (
	WouldBeErased EraseResult = "preview"
	Erased        EraseResult = "erased"
	AlreadyErased EraseResult = "already-erased"
	// KeptByHold needs IncludeHeld.
	KeptByHold EraseResult = "held"
)

// EraseItem is one pod or run that an erasure has selected. It quotes nothing.
type EraseItem struct {
	Namespace string      `json:"namespace"`
	Kind      stamp.Kind  `json:"kind"`
	Name      string      `json:"name"`
	UID       types.UID   `json:"uid"`
	Outcome   string      `json:"outcome"`
	Finished  time.Time   `json:"finishedAt"`
	Owner     string      `json:"owner,omitempty"`
	Bytes     int64       `json:"bytes"`
	Result    EraseResult `json:"result"`
	// Why says where the pattern was found, or why a run goes with its pod.
	Why string `json:"why,omitempty"`
	// StillExists says that the cluster has it, and a pod's node its log.
	StillExists bool `json:"stillExists,omitempty"`
}

// EraseReply is one line of the archiver's answer. One with neither an Item nor the End says how far it has come.
type EraseReply struct {
	// An Item that is Erased is sent only once the bucket has nothing of it.
	Item *EraseItem `json:"item,omitempty"`
	End  *EraseEnd  `json:"end,omitempty"`
	// Searched counts the pods and runs so far, Selected those that are to be erased, and Erased those that have their tombstone.
	Searched int `json:"searched,omitempty"`
	Selected int `json:"selected,omitempty"`
	Erased   int `json:"erased,omitempty"`
}

// EraseEnd sums an erasure up.
type EraseEnd struct {
	Searched int `json:"searched"`
	// Incomplete has each reason why more may match than was selected, or why what was selected is not all erased.
	Incomplete []string `json:"incomplete,omitempty"`
	// Remains names the places outside the archive that may still have what was erased.
	Remains []string `json:"remains,omitempty"`
	// Lowered has the retentions that were confirmed, or would be.
	Lowered []Retention `json:"lowered,omitempty"`
}

// HoldRequest is the body of a request for a hold. Hold is as the annotation has it, and empty for a release.
type HoldRequest struct {
	Hold string `json:"hold"`
}

// Held is the hold on the copies of a pod or run, after a request.
type Held struct {
	Object stamp.Ref `json:"object"`
	// Hold is as in HoldRequest.
	Hold string `json:"hold,omitempty"`
	// By is another pod or run, if the hold is that one's.
	By stamp.Ref `json:"by,omitzero"`
	// CutBy names the limit that made the hold shorter than the live object's.
	CutBy string `json:"cutBy,omitempty"`
	// Expiry is nil while there is no copy.
	Expiry *archive.Expiry `json:"expiry,omitempty"`
}

// Usage has its rows by their size, the largest first.
type Usage struct {
	Items []UsageRow `json:"items"`
	// Unreadable counts the records that were passed over.
	Unreadable int `json:"unreadable,omitempty"`
}

// UsageRow is what a namespace or one of its workloads has in the archive.
type UsageRow struct {
	Namespace    string    `json:"namespace"`
	NamespaceUID types.UID `json:"namespaceUID"`
	// Deleted says that the namespace has been.
	Deleted  bool   `json:"deleted,omitempty"`
	Workload string `json:"workload,omitempty"`
	// Copies counts the pods and runs, Bytes is their stored size, and Oldest the earliest finish.
	Copies int       `json:"copies"`
	Bytes  int64     `json:"bytes"`
	Oldest time.Time `json:"oldest,omitzero"`
	// Held counts the copies that are. It is only known of a workload.
	Held int `json:"held,omitempty"`
	// Retention is what is applied, and Waiting a shorter one that has yet to be confirmed.
	Retention stamp.Retention `json:"retention"`
	Waiting   stamp.Retention `json:"waiting,omitzero"`
	// Fault says why nothing expires.
	Fault string `json:"fault,omitempty"`
}

// Retention is that of a namespace which asks for a shorter one than is applied, or whose setting cannot be read.
type Retention struct {
	Namespace string          `json:"namespace"`
	Applied   stamp.Retention `json:"applied"`
	Waiting   stamp.Retention `json:"waiting,omitzero"`
	Fault     string          `json:"fault,omitempty"`
	// Copies and Bytes are what the shorter one would remove now. With AtLeast, the count was cut short.
	Copies  int   `json:"copies"`
	Bytes   int64 `json:"bytes"`
	AtLeast bool  `json:"atLeast,omitempty"`
}

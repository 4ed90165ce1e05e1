package api

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Query selects archived pods or runs. An empty Namespace is all of them, and a zero Limit the archiver's own.
type Query struct {
	// Kind goes with the Name of a run, and has no group.
	Namespace, Kind, Name string
	UID                   types.UID
	// Owner is "kind/name".
	Owner, Selector string
	Outcomes        []string
	Since, Until    time.Time
	Limit           int
	// These are for a report, as in report.Options.
	Workload        string
	Periods, Latest int
	LatestFailed    bool
}

// Unreadable says that a search passed over records. It is empty if there were none.
func Unreadable(count int) string {
	if count == 0 {
		return ""
	}
	return fmt.Sprintf("left out %d of the archive's records, as damaged or from a later release", count)
}

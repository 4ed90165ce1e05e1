package archive

import (
	"fmt"
	"strings"
	"time"
)

// Erasure says who erased a pod or run, and when.
type Erasure struct {
	By string    `json:"by"`
	At time.Time `json:"at"`
}

func (e *Erasure) String() string {
	return fmt.Sprintf("erased by %s at %s", e.By, e.At.Format(time.RFC3339))
}

// engineLabels start the keys of the labels in which controllers name a pod's run and its template.
var engineLabels = []string{"batch.kubernetes.io/", "tekton.dev/", "workflows.argoproj.io/"}

// Tombstone returns what is left of a record once it is erased: its names, times and outcome, and no text that could hold a secret.
func (r *Record) Tombstone(erasure Erasure) *Record {
	tombstone := &Record{
		Version: Version, Kind: r.Kind, Namespace: r.Namespace, NamespaceUID: r.NamespaceUID, Name: r.Name, UID: r.UID,
		Owners: r.Owners, Node: r.Node, Outcome: r.Outcome, EndedBy: r.EndedBy,
		CreatedAt: r.CreatedAt, StartedAt: r.StartedAt, FinishedAt: r.FinishedAt, Erased: &erasure,
	}
	for key, value := range r.Labels {
		if !isEngineLabel(key) {
			continue
		}
		if tombstone.Labels == nil {
			tombstone.Labels = map[string]string{}
		}
		tombstone.Labels[key] = value
	}
	return tombstone
}

func isEngineLabel(key string) bool {
	for _, prefix := range engineLabels {
		if strings.HasPrefix(key, prefix) {
			return true
		}
	}
	return false
}

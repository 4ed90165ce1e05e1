package exit

import (
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
)

// Need is what a command has to do after a signal. For most, that is nothing.
type Need string

const (
	// FinishesWrites is for a command that lets the requests in flight finish, and reports on them.
	FinishesWrites Need = "finishes-writes"
	// ShutsDown is for a server, which bounds its own shutdown.
	ShutsDown Need = "shuts-down"
)

const needAnnotation = "on-interrupt"

// OnInterrupt declares a command's need.
func OnInterrupt(cmd *cobra.Command, need Need) {
	cmd.Annotations = labels.Merge(cmd.Annotations, labels.Set{needAnnotation: string(need)})
}

// NeedOf is empty for a command that has declared none, and for nil.
func NeedOf(cmd *cobra.Command) Need {
	if cmd == nil {
		return ""
	}
	return Need(cmd.Annotations[needAnnotation])
}

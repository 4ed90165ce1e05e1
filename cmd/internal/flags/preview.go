package flags

import (
	"time"

	"github.com/spf13/cobra"

	"podlapse.io/podlapse/cmd/internal/exit"
	"podlapse.io/podlapse/cmd/internal/inspect/evaluate"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/webhook"
)

// Preview has a command decide on other objects, settings or times than the cluster's.
type Preview struct {
	Files   []string
	now     string
	resolve bool
	set     []string
}

// Bind adds -f, --now, --resolve and --set.
func (f *Preview) Bind(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&f.Files, "filename", "f", nil, "File or folder to read in place of a cluster, or - for stdin; repeatable")
	cmd.Flags().StringVar(&f.now, "now", "", "Decide as of this RFC 3339 time")
	cmd.Flags().BoolVar(&f.resolve, "resolve", false, "Ignore existing stamps and the opt-in label, and resolve each pod as at its creation")
	cmd.Flags().StringArrayVar(&f.set, "set", nil, "Try a namespace setting, as KEY=VALUE; implies --resolve; repeatable")
	Complete(cmd, "set", CompleteKeys)
}

// Now gives the zero time without --now.
func (f *Preview) Now() (time.Time, error) {
	if f.now == "" {
		return time.Time{}, nil
	}
	now, err := ParseTime(f.now)
	if err != nil {
		return now, exit.Usagef("--now: %q is not an RFC 3339 time; write it with a time zone, as in 2030-01-31T12:00:00Z", f.now)
	}
	return now, nil
}

// Resolve returns nil if the stamps are to be taken as they are.
func (f *Preview) Resolve(stamper *webhook.Stamper) (*evaluate.Resolve, error) {
	set, err := ParseSettings("--set", f.set, stamper.Resolver.Rules())
	if !f.resolve && len(set) == 0 {
		return nil, err
	}
	return &evaluate.Resolve{Stamper: stamper, Set: set}, err
}

// Check finds a mistake in --set for a caller who could not read the install's owner rules.
func (f *Preview) Check() error {
	_, err := ParseSettings("--set", f.set, owners.Builtin())
	return err
}

package flags

import (
	"maps"
	"time"

	"github.com/spf13/cobra"

	"podlapse.io/podlapse/cmd/internal/exit"
	"podlapse.io/podlapse/cmd/internal/inspect/evaluate"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/webhook"
	"podlapse.io/podlapse/webhook/policy"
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
	cmd.Flags().StringArrayVar(&f.set, "set", nil, "Try a namespace setting as KEY=VALUE, or profile=NAME; implies --resolve; repeatable")
	Complete(cmd, "set", completeNamespaceKeys)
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
	set, err := f.settings(stamper.Resolver.Rules())
	if err != nil || !f.resolve && len(set) == 0 {
		return nil, err
	}
	if name, takesOne := set[stamp.ProfileAnnotation]; takesOne {
		if err := stamper.Resolver.CheckProfileName(name); err != nil {
			return nil, exit.Usagef("--set: %w", err)
		}
	}
	return &evaluate.Resolve{Stamper: stamper, Set: set}, nil
}

// settings returns --set as annotations. It checks all but the name of a profile.
func (f *Preview) settings(rules *owners.Table) (map[string]string, error) {
	annotations, err := policy.ParseAssignments(f.set)
	if err == nil {
		settings := maps.Clone(annotations)
		delete(settings, stamp.ProfileAnnotation)
		err = policy.CheckDefaults(rules, settings)
	}
	if err != nil {
		return nil, exit.Usagef("--set: %w", err)
	}
	return annotations, nil
}

// Check finds a mistake in --set for a caller who could not read the install's owner rules.
func (f *Preview) Check() error {
	_, err := f.settings(owners.Builtin())
	return err
}

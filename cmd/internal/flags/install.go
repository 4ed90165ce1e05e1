package flags

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"podlapse.io/podlapse/cmd/internal/exit"
	"podlapse.io/podlapse/cmd/internal/files"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/webhook"
	"podlapse.io/podlapse/webhook/policy"
)

// Install describes an install. A command binds those that it needs.
type Install struct {
	Namespace  string
	excluded   []string
	Defaults   []string
	Profiles   []string
	ownerRules string
	Runs       bool
	// published is what the install says of itself, once that has been read. The flags add to it.
	published kube.Settings
	// isComplete says that the flags and what is published have all of the install's profiles, even if that is none.
	isComplete bool
}

const defaultInstallNamespace = "podlapse-system"

// BindNamespace adds --install-namespace.
func (f *Install) BindNamespace(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.Namespace, "install-namespace", defaultInstallNamespace,
		"podlapse's own namespace: it holds the lease, and cannot opt in")
}

// BindExcluded adds --install-namespace and --exclude-namespace.
func (f *Install) BindExcluded(cmd *cobra.Command) {
	f.BindNamespace(cmd)
	cmd.Flags().StringSliceVar(&f.excluded, "exclude-namespace", nil, "Another namespace that cannot opt in; repeatable")
}

// BindRules adds --owner-rules.
func (f *Install) BindRules(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.ownerRules, "owner-rules", "", "File of owner rules that add or replace kinds")
}

// BindRuns adds --runs.
func (f *Install) BindRuns(cmd *cobra.Command, usage string) {
	cmd.Flags().BoolVar(&f.Runs, "runs", false, usage)
}

// RunsDetected is the usage of --runs for a command that asks CoversRuns.
const RunsDetected = "Cover runs too. That is the default where the webhook configuration can be read, and stamps them"

// BindAll adds all but --runs.
func (f *Install) BindAll(cmd *cobra.Command) {
	f.BindExcluded(cmd)
	f.BindRules(cmd)
	cmd.Flags().StringArrayVar(&f.Defaults, "default", nil, "Cluster default as KEY=VALUE, such as delay=1h; repeatable")
	Complete(cmd, "default", CompleteKeys)
	cmd.Flags().StringArrayVar(&f.Profiles, "profile", nil, "Setting of a profile as NAME:KEY=VALUE, such as ci:failed-delay=2d; repeatable")
}

// Rules returns the built-in owner table, with the published rules and then those of the flag on top.
func (f *Install) Rules() (*owners.Table, error) {
	published, err := owners.Builtin().With([]byte(f.published.OwnerRules))
	if err != nil || f.ownerRules == "" {
		return published, err
	}
	text, err := files.ReadText(f.ownerRules, owners.MaxFileBytes)
	if err != nil {
		return nil, fmt.Errorf("--owner-rules: %w", err)
	}
	rules, err := published.With(text)
	if err != nil {
		return nil, fmt.Errorf("--owner-rules: %s: %w", f.ownerRules, err)
	}
	return rules, nil
}

// Stamper has no Lookup yet.
func (f *Install) Stamper() (*webhook.Stamper, error) {
	rules, err := f.Rules()
	if err != nil {
		return nil, err
	}
	defaults, err := f.clusterDefaults(rules)
	if err != nil {
		return nil, err
	}
	resolver, err := policy.NewResolver(rules, defaults, f.Runs || f.published.Runs)
	if err != nil {
		return nil, err
	}
	profiles, err := f.knownProfiles()
	if profiles != nil {
		resolver, err = resolver.WithProfiles(profiles)
	}
	if err != nil {
		return nil, exit.Usagef("--profile: %w", err)
	}
	excluded := slices.Concat([]string{f.Namespace}, f.published.ExcludedNamespaces, f.excluded)
	return &webhook.Stamper{Resolver: resolver, Excluded: excluded}, nil
}

// ServerStamper is Stamper for a part of the install, whose flags are all that there is to know.
func (f *Install) ServerStamper() (*webhook.Stamper, error) {
	f.isComplete = true
	return f.Stamper()
}

// knownProfiles returns nil if nothing says which profiles the install has.
func (f *Install) knownProfiles() (policy.Profiles, error) {
	if !f.isComplete && len(f.Profiles) == 0 {
		return nil, nil
	}
	return policy.ParseProfiles(slices.Concat(f.published.Profiles, f.Profiles))
}

func (f *Install) clusterDefaults(rules *owners.Table) (map[string]string, error) {
	annotations, err := policy.ParseAssignments(slices.Concat(f.published.Defaults, f.Defaults))
	if err == nil {
		err = policy.CheckDefaults(rules, annotations)
	}
	if err != nil {
		return nil, exit.Usagef("--default: %w", err)
	}
	return annotations, nil
}

// CoversRuns reports whether --runs was given, or the install is known to clean up runs.
func (f *Install) CoversRuns(ctx context.Context, client *kube.Client) bool {
	if f.Runs || f.published.Runs {
		return true
	}
	stampsRuns, _ := client.StampsRuns(ctx) // Those who may not see that pass the flag.
	return stampsRuns
}

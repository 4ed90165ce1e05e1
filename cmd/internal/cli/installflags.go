package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"podlapse.io/podlapse/cmd/internal/files"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/webhook"
	"podlapse.io/podlapse/webhook/policy"
)

// installFlags describe an install. A command binds those that it needs.
type installFlags struct {
	namespace  string
	excluded   []string
	defaults   []string
	ownerRules string
	runs       bool
	// published is what the install says of itself, once that has been read. The flags add to it.
	published kube.Settings
}

const defaultInstallNamespace = "podlapse-system"

func (f *installFlags) bindNamespace(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.namespace, "install-namespace", defaultInstallNamespace,
		"podlapse's own namespace: it holds the lease, and cannot opt in")
}

func (f *installFlags) bindExcluded(cmd *cobra.Command) {
	f.bindNamespace(cmd)
	cmd.Flags().StringSliceVar(&f.excluded, "exclude-namespace", nil, "Another namespace that cannot opt in; repeatable")
}

func (f *installFlags) bindRules(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.ownerRules, "owner-rules", "", "File of owner rules that add or replace kinds")
}

func (f *installFlags) bindRuns(cmd *cobra.Command, usage string) {
	cmd.Flags().BoolVar(&f.runs, "runs", false, usage)
}

func (f *installFlags) bindAll(cmd *cobra.Command) {
	f.bindExcluded(cmd)
	f.bindRules(cmd)
	cmd.Flags().StringArrayVar(&f.defaults, "default", nil, "Cluster default as KEY=VALUE, such as delay=1h; repeatable")
	complete(cmd, "default", completeKeys)
}

func (f *installFlags) rules() (*owners.Table, error) {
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

// stamper has no Lookup yet.
func (f *installFlags) stamper() (*webhook.Stamper, error) {
	rules, err := f.rules()
	if err != nil {
		return nil, err
	}
	defaults, err := f.clusterDefaults(rules)
	if err != nil {
		return nil, err
	}
	resolver, err := policy.NewResolver(rules, defaults, f.runs || f.published.Runs)
	excluded := slices.Concat([]string{f.namespace}, f.published.ExcludedNamespaces, f.excluded)
	return &webhook.Stamper{Resolver: resolver, Excluded: excluded}, err
}

func (f *installFlags) clusterDefaults(rules *owners.Table) (map[string]string, error) {
	return parseSettings("--default", slices.Concat(f.published.Defaults, f.defaults), rules)
}

// parseSettings reads KEY=VALUE arguments, checks them as cluster defaults, and returns them as annotations.
func parseSettings(flag string, arguments []string, rules *owners.Table) (map[string]string, error) {
	annotations, err := policy.ParseAssignments(arguments)
	if err == nil {
		err = policy.CheckDefaults(rules, annotations)
	}
	if err != nil {
		return nil, usagef("%s: %w", flag, err)
	}
	return annotations, nil
}

func completeKeys(*cobra.Command, []string, string) (keys []cobra.Completion, _ cobra.ShellCompDirective) {
	for _, key := range policy.Keys() {
		keys = append(keys, string(key)+"=")
	}
	return keys, cobra.ShellCompDirectiveNoSpace | cobra.ShellCompDirectiveNoFileComp
}

// coversRuns reports whether --runs was given, or the install is known to clean up runs.
func (f *installFlags) coversRuns(ctx context.Context, client *kube.Client) bool {
	if f.runs || f.published.Runs {
		return true
	}
	stampsRuns, _ := client.StampsRuns(ctx) // Those who may not see that pass the flag.
	return stampsRuns
}

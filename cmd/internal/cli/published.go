package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"podlapse.io/podlapse/reaper/kube"
)

// unreadSettings is why a command has to do without the settings that the install publishes.
type unreadSettings struct {
	namespace string
	cause     error
}

// installedTarget is target for a command whose answers depend on the install's defaults, exclusions or owner rules.
func (f *scopeFlags) installedTarget(cmd *cobra.Command, conn *connection, install *installFlags) (target, error) {
	t, err := f.target(cmd, conn, install)
	if err != nil {
		return t, err
	}
	configMap, unread := install.findSettings(cmd, t.client)
	if unread != nil && !kube.Answered(unread) {
		return t, fmt.Errorf("reach the API server: %w", unread)
	}
	if unread == nil {
		unread = install.adopt(configMap)
	}
	if unread != nil {
		t.unread = &unreadSettings{namespace: install.namespace, cause: unread}
	}
	t.stamper, err = install.stamper()
	if err != nil {
		return t, err
	}
	rules := t.stamper.Resolver.Rules()
	defaults, err := install.clusterDefaults(rules)
	t.client.SetInstall(kube.Install{Namespace: install.namespace, Defaults: defaults, Published: unread == nil}, rules)
	return t, err
}

// findSettings asks the webhook configuration for the install's namespace, unless that is given or is the usual one.
func (f *installFlags) findSettings(cmd *cobra.Command, client *kube.Client) (kube.Object, error) {
	get := func() (kube.Object, error) {
		return client.Get(cmd.Context(), kube.Query{Kind: kube.ConfigMap, Form: kube.Whole, Namespace: f.namespace}, kube.SettingsName)
	}
	configMap, err := get()
	if err == nil || !kube.Answered(err) || cmd.Flags().Changed("install-namespace") {
		return configMap, err
	}
	actual := client.WebhookNamespace(cmd.Context())
	if actual == "" || actual == f.namespace {
		return nil, err
	}
	f.namespace = actual
	return get()
}

// adopt takes all of the settings, or none.
func (f *installFlags) adopt(configMap kube.Object) error {
	published, err := kube.SettingsIn(configMap)
	if err != nil {
		return err
	}
	if _, err := (&installFlags{published: published}).stamper(); err != nil {
		// Not wrapped, since it is no mistake in the command line.
		return errors.New("it may be from a later release: " + err.Error())
	}
	f.published = published
	return nil
}

func (u *unreadSettings) String() string {
	const lacks = "this lacks the install's cluster defaults and owner rules, since the ConfigMap %s/%s %s"
	switch kube.Classify(u.cause) {
	case kube.Absent:
		return fmt.Sprintf(lacks, u.namespace, kube.SettingsName, "does not exist; upgrade the chart, or pass --install-namespace")
	case kube.Forbidden:
		return fmt.Sprintf(lacks, u.namespace, kube.SettingsName,
			"is not yours to read; ask to be among the chart's readers, or pass --install-namespace")
	}
	return fmt.Sprintf(lacks, u.namespace, kube.SettingsName, "cannot be read: "+u.cause.Error())
}

// warnings says that the install's settings are unknown. A cluster that has no install has no such settings,
// and one that publishes none matters only to a command that resolves settings itself.
func (t target) warnings(ctx context.Context, resolves bool) []string {
	if t.unread == nil {
		return nil
	}
	isAbsent := kube.Classify(t.unread.cause) == kube.Absent
	if (isAbsent && !resolves) || t.client.IsUninstalled(ctx) {
		return nil
	}
	return []string{t.unread.String()}
}

package flags

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/webhook"
)

// unreadSettings is why a command has to do without the settings that the install publishes.
type unreadSettings struct {
	namespace string
	cause     error
}

// InstalledTarget is Target for a command whose answers depend on the install's defaults, profiles, exclusions or owner rules.
func (f *Scope) InstalledTarget(cmd *cobra.Command, conn *Connection, install *Install) (Target, error) {
	t, err := f.Target(cmd, conn, install)
	if err != nil {
		return t, err
	}
	configMap, unread := install.findSettings(cmd, t.Client)
	if unread != nil && !kube.Answered(unread) {
		return t, fmt.Errorf("reach the API server: %w", unread)
	}
	if unread == nil {
		unread = install.adopt(configMap)
	}
	if unread != nil {
		t.unread = &unreadSettings{namespace: install.Namespace, cause: unread}
	}
	t.Stamper, err = install.Stamper()
	if err != nil {
		return t, err
	}
	rules := t.Stamper.Resolver.Rules()
	defaults, err := install.clusterDefaults(rules)
	if err != nil {
		return t, err
	}
	profiles, err := install.knownProfiles()
	t.Client.SetInstall(kube.Install{Namespace: install.Namespace, Defaults: defaults, Profiles: profiles, Published: unread == nil}, rules)
	return t, err
}

// findSettings asks the webhook configuration for the install's namespace, unless that is given or is the usual one.
func (f *Install) findSettings(cmd *cobra.Command, client *kube.Client) (kube.Object, error) {
	get := func() (kube.Object, error) {
		return client.Get(cmd.Context(), kube.Query{Kind: kube.ConfigMap, Form: kube.Whole, Namespace: f.Namespace}, kube.SettingsName)
	}
	configMap, err := get()
	if err == nil || !kube.Answered(err) || cmd.Flags().Changed("install-namespace") {
		return configMap, err
	}
	actual := client.WebhookNamespace(cmd.Context())
	if actual == "" || actual == f.Namespace {
		return nil, err
	}
	f.Namespace = actual
	return get()
}

// adopt takes all of the settings, or none.
func (f *Install) adopt(configMap kube.Object) error {
	published, err := kube.SettingsIn(configMap)
	if err != nil {
		return err
	}
	if _, err := new(Install).StamperWith(published); err != nil {
		// Not wrapped, since it is no mistake in the command line.
		return errors.New("it may be from a later release: " + err.Error())
	}
	f.published = published
	f.isComplete = true
	return nil
}

// StamperWith is Stamper for an install that publishes these settings.
func (f *Install) StamperWith(published kube.Settings) (*webhook.Stamper, error) {
	install := *f
	install.published = published
	install.isComplete = true
	return install.Stamper()
}

func (u *unreadSettings) String() string {
	const lacks = "this lacks the install's cluster defaults and owner rules, and any profiles, since the ConfigMap %s/%s %s"
	switch kube.Classify(u.cause) {
	case kube.Absent:
		return fmt.Sprintf(lacks, u.namespace, kube.SettingsName, "does not exist; upgrade the chart, or pass --install-namespace")
	case kube.Forbidden:
		return fmt.Sprintf(lacks, u.namespace, kube.SettingsName,
			"is not yours to read; ask to be among the chart's readers, or pass --install-namespace")
	}
	return fmt.Sprintf(lacks, u.namespace, kube.SettingsName, "cannot be read: "+u.cause.Error())
}

// Warnings says that the install's settings are unknown. A cluster that has no install has no such settings,
// and one that publishes none matters only to a command that resolves settings itself.
func (t Target) Warnings(ctx context.Context, resolves bool) []string {
	if t.unread == nil {
		return nil
	}
	isAbsent := kube.Classify(t.unread.cause) == kube.Absent
	if (isAbsent && !resolves) || t.Client.IsUninstalled(ctx) {
		return nil
	}
	return []string{t.unread.String()}
}

package kube

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/reaper/owners"
)

// SettingsName is the ConfigMap in which the chart publishes what it has told the servers.
const SettingsName = "podlapse-settings"

// SettingsKey is the entry of that ConfigMap which has all but the owner rules.
const SettingsKey = "settings.json"

// Settings is the content of that ConfigMap.
type Settings struct {
	// Defaults are the cluster defaults, each as KEY=VALUE. A later one replaces an earlier one.
	Defaults []string `json:"defaults"`
	// Profiles are the profiles' settings, each as NAME:KEY=VALUE.
	Profiles           []string `json:"profiles"`
	ExcludedNamespaces []string `json:"excludedNamespaces"`
	Runs               bool     `json:"runs"`
	// OwnerRules is the text of an owner-rules file.
	OwnerRules string `json:"-"`
}

// Digest stands for the defaults and the profiles. The chart works out the same.
func (s Settings) Digest() string {
	sum := sha256.Sum256([]byte(strings.Join(slices.Concat(s.Defaults, s.Profiles), "\n")))
	return hex.EncodeToString(sum[:8])
}

// SettingsIn reads the ConfigMap, whole.
func SettingsIn(object Object) (Settings, error) {
	configMap, ok := object.(*corev1.ConfigMap)
	if !ok {
		return Settings{}, fmt.Errorf("%s is no ConfigMap", object.GetName())
	}
	settings := Settings{OwnerRules: configMap.Data["owners.yaml"]}
	if err := json.Unmarshal([]byte(configMap.Data[SettingsKey]), &settings); err != nil {
		return Settings{}, fmt.Errorf("its settings.json is malformed: %w", err)
	}
	return settings, nil
}

// Install is what a command knows of the cluster's podlapse.
type Install struct {
	Namespace string
	// Defaults are the cluster defaults, as annotations.
	Defaults map[string]string
	// Profiles has each profile's settings, as annotations. It is nil if they are unknown.
	Profiles map[string]map[string]string
	// Published says that the install's own Settings have been read.
	Published bool
}

// SetInstall must come before any concurrent use of c.
func (c *Client) SetInstall(install Install, rules *owners.Table) {
	c.install = install
	c.rules = rules
}

// Install returns what SetInstall was given.
func (c *Client) Install() Install { return c.install }

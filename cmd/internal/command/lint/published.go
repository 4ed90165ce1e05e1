package lint

import (
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/cmd/internal/files"
	"podlapse.io/podlapse/cmd/internal/flags"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/webhook/policy"
)

// isPublishedSettings reports whether an object is the ConfigMap in which the chart publishes its defaults and profiles.
func isPublishedSettings(object *files.Object) bool {
	// A patch of its labels, as for Kustomize, has no settings.
	return object.Name == kube.SettingsName && stamp.KindOf(object.APIVersion, object.Kind) == kube.ConfigMap &&
		object.Mentions(kube.SettingsKey)
}

// adopt checks each such ConfigMap. If they are good and all say the same, the other objects are checked for that install.
func (l *linter) adopt(configMaps []*files.Object) (found []finding) {
	var installs []kube.Settings
	for _, configMap := range configMaps {
		settings, err := checkPublished(configMap)
		if err != nil {
			found = append(found, errorsOn(configMap, err)...)
		}
		installs = append(installs, settings)
	}
	differs := func(other kube.Settings) bool { return !reflect.DeepEqual(other, installs[0]) }
	if len(installs) == 0 || len(found) > 0 || slices.ContainsFunc(installs, differs) {
		return found
	}
	stamper, err := l.Install.StamperWith(installs[0])
	if err != nil {
		return errorsOn(configMaps[0], err) // It is at odds with a flag.
	}
	l.Stamper = stamper
	return nil
}

func checkPublished(object *files.Object) (kube.Settings, error) {
	configMap := &corev1.ConfigMap{}
	if err := object.Decode("data", &configMap.Data); err != nil {
		return kube.Settings{}, err
	}
	settings, err := kube.SettingsIn(configMap)
	if err != nil {
		return settings, err
	}
	_, err = new(flags.Install).StamperWith(settings)
	return settings, err
}

// errorsOn gives a finding for each line of an error.
func errorsOn(object *files.Object, err error) (found []finding) {
	at := &subject{Object: object}
	for text := range strings.SplitSeq(err.Error(), "\n") {
		found = append(found, at.finding(object.Position.Line, policy.Error, text))
	}
	return found
}

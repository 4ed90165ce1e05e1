package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// scope is the sort of object on which settings are written.
type scope uint8

const (
	onPod scope = iota
	onRun
	onWorkload
	onNamespace
	onProfile
	onCluster
)

func (s scope) admin() bool { return s >= onNamespace }

func (s scope) holds() bool { return s <= onRun }

// level is one object's settings: one step of the order of precedence.
type level struct {
	source stamp.Source
	scope  scope
	// written holds the text of each setting, valid or not.
	written map[stamp.Key]string
	faults  []fault
	// asLabels holds the settings that were written as labels only. They keep the
	// pod, but no object is refused for them.
	asLabels []fault
	// unknown marks a profile that cannot be found, and so may say anything.
	unknown bool
}

// fault is an annotation that cannot be obeyed.
type fault struct {
	// key is empty if the annotation is not a setting that belongs here.
	key   stamp.Key
	value string
	text  string
	// name is set for an unknown key, whose text depends on how many others there are.
	name string
	// inDoubt marks what the install may well be able to obey.
	inDoubt bool
}

// IsOurs reports whether a label or annotation key has podlapse's prefix.
// Kubernetes accepts any case in an annotation's prefix.
func IsOurs(key string) bool {
	return len(key) >= len(stamp.Prefix) && strings.EqualFold(key[:len(stamp.Prefix)], stamp.Prefix)
}

func ourKeys(m map[string]string) []string {
	var keys []string
	for key := range m {
		if IsOurs(key) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

func readLevel(source stamp.Source, scope scope, annotations map[string]string, rules *owners.Table) level {
	l := level{source: source, scope: scope}
	for _, name := range ourKeys(annotations) {
		l.read(name, annotations[name], rules)
	}
	return l
}

// withLabels notes each setting that is a label and no annotation.
func (l level) withLabels(labels, annotations map[string]string) level {
	for _, name := range ourKeys(labels) {
		key := stamp.Key(strings.ToLower(name[len(stamp.Prefix):]))
		hold, _ := stamp.ParseHold(labels[name])
		misplacedHold := name == stamp.HoldAnnotation && !l.scope.holds() && hold != (stamp.Hold{})
		if _, annotated := annotations[key.Annotation()]; !annotated && isAnnotation(key) || misplacedHold {
			l.asLabels = append(l.asLabels, fault{key: key, text: asLabelText(name)})
		}
	}
	return l
}

// isAnnotation reports whether users write key as an annotation, and never as a label.
func isAnnotation(key stamp.Key) bool {
	return key == stamp.KeyProfile || slices.Contains(allKeys, key)
}

func asLabelText(name string) string {
	return name + " has no effect as a label; write it as an annotation"
}

func (l *level) read(name, value string, rules *owners.Table) {
	key := stamp.Key(strings.TrimPrefix(name, stamp.Prefix))
	misplaced := func(text string) { l.faults = append(l.faults, fault{value: value, text: text}) }
	switch {
	case stamp.IsMark(name), name == stamp.EnabledLabel:
	case name == stamp.HoldAnnotation:
		// Ignoring a hold would delete the very pods that its author wants kept.
		if hold, _ := stamp.ParseHold(value); !l.scope.holds() && hold != (stamp.Hold{}) {
			misplaced(name + " works on pods only, and with runs enabled on a top-level run; put it on the pod or its template, or use strategy Never")
		}
	case name == stamp.PausedLabel:
		misplaced(name + " has no effect as an annotation; it is a label on the namespace")
	case name == stamp.ProfileAnnotation:
		if l.scope != onNamespace {
			misplaced(name + " works on a namespace only; put it there, or write the settings themselves")
		}
	case !slices.Contains(allKeys, key):
		l.faults = append(l.faults, fault{name: name, value: value, text: showKey(name) + " is not a setting; " + fixForKey(name, len(l.faults))})
	case isRetention(key) && !l.scope.admin():
		misplaced(fmt.Sprintf("%s works on a namespace only, or in a profile or as a cluster default; to keep one run's logs, hold it", name))
	case isLimit(key) && !l.scope.admin():
		misplaced(fmt.Sprintf("%s: %s is a limit; set it on the namespace or as a cluster default", name, stamp.Quote(value)))
	default:
		if l.written == nil {
			l.written = map[stamp.Key]string{}
		}
		l.written[key] = value
		if err := new(values).set(key, value, rules); err != nil {
			l.faults = append(l.faults, fault{key: key, value: value, text: name + ": " + err.Error()})
		}
	}
}

// showKey quotes only a key that the API server would have refused.
func showKey(name string) string {
	if quoted := stamp.Quote(name); quoted != `"`+name+`"` {
		return quoted
	}
	return name
}

// lookup returns the text for key, and the key under which it was written.
func (l *level) lookup(key stamp.Key) (text string, as stamp.Key, ok bool) {
	whole, isPart := wholeOf(key)
	if text, ok = l.written[key]; ok || !isPart {
		return text, key, ok
	}
	text, ok = l.written[whole]
	return text, whole, ok
}

// ParseAssignments turns KEY=VALUE arguments, with or without the key's
// prefix, into annotations. It checks the form only.
func ParseAssignments(arguments []string) (map[string]string, error) {
	annotations := make(map[string]string, len(arguments))
	for _, argument := range arguments {
		key, value, ok := strings.Cut(argument, "=")
		if !ok {
			return nil, fmt.Errorf(`%s is not KEY=VALUE; write it as in "delay=1h"`, stamp.Quote(argument))
		}
		name := stamp.Prefix + strings.TrimPrefix(strings.ToLower(stamp.Trim(key)), stamp.Prefix)
		if stamp.IsMark(name) || slices.Contains([]string{stamp.EnabledLabel, stamp.PausedLabel, stamp.HoldAnnotation}, name) {
			return nil, fmt.Errorf("%s is not a setting, and cannot be given here", name)
		}
		annotations[name] = value
	}
	return annotations, nil
}

// SameSettings reports whether two sets of annotations agree on every setting.
func SameSettings(a, b map[string]string) bool {
	settings := func(annotations map[string]string) map[string]string {
		ours := maps.Clone(annotations)
		maps.DeleteFunc(ours, func(name, _ string) bool {
			return !slices.Contains(allKeys, stamp.Key(strings.TrimPrefix(name, stamp.Prefix))) || !IsOurs(name)
		})
		return ours
	}
	return maps.Equal(settings(a), settings(b))
}

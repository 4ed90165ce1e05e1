package policy

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/reaper/stamp"
)

func isRetention(key stamp.Key) bool { return slices.Contains(retentionKeys, key) }

var retentionKeys = stamp.RetentionKeys()

func parseRetention(text string) (stamp.Duration, error) {
	d, err := stamp.ParseDuration(text)
	if err == nil && d == stamp.After(0) {
		return d, fmt.Errorf(`%s would keep nothing; write a length such as "30d", or "never" to keep all`, stamp.Quote(text))
	}
	return d, err
}

// Retention resolves the retention of a namespace, or that of the cluster for nil. fallback is the archiver's own.
func (r *Resolver) Retention(namespace *metav1.ObjectMeta, fallback stamp.Duration) stamp.RetentionSetting {
	levels := []level{r.defaults}
	if namespace != nil {
		levels = r.levelsAbove(nil, namespace)
	}
	return retentionOf(levels, fallback)
}

func retentionOf(levels []level, fallback stamp.Duration) stamp.RetentionSetting {
	s := stamp.RetentionSetting{Fault: retentionFault(&levels[0])}
	// A profile that is not known may lift the cluster's limit, and a hold that is cut to that would stay so.
	known := levels
	if i := slices.IndexFunc(levels, func(l level) bool { return l.unknown }); i >= 0 {
		known = levels[:i]
	}
	s.Max, s.MaxFrom = pickRetention(stamp.KeyMaxRetention, known)
	pick := func(key stamp.Key) (stamp.Duration, stamp.Origin) {
		value, from := pickRetention(key, levels)
		if value.IsZero() {
			value = fallback
			from = stamp.Origin{Key: stamp.KeyRetention, Source: stamp.SourceCluster}
		}
		if value.Longer(s.Max) {
			return s.Max, s.MaxFrom
		}
		return value, from
	}
	s.Retention.Succeeded, s.SucceededFrom = pick(stamp.KeyRetention)
	s.Retention.Failed, s.FailedFrom = pick(stamp.KeyFailedRetention)
	return s
}

// pickRetention returns an unset Duration if no level has a valid one.
func pickRetention(key stamp.Key, levels []level) (stamp.Duration, stamp.Origin) {
	for i := range levels {
		text, as, isSet := levels[i].lookup(key)
		if !isSet {
			continue
		}
		value, err := parseRetention(text)
		if err != nil {
			break
		}
		return value, stamp.Origin{Key: as, Source: levels[i].source}
	}
	return stamp.Duration{}, stamp.Origin{}
}

// retentionFault also counts an unknown profile, and a key that is no setting, which may be a retention that was misspelt.
func retentionFault(l *level) string {
	for _, f := range slices.Concat(l.faults, l.asLabels) {
		if isRetention(f.key) || f.key == stamp.KeyProfile || f.name != "" {
			return f.text
		}
	}
	return ""
}

// checkRetention finds the first level's own retentions that are above the limit, or suspect.
func checkRetention(levels []level) (found []Finding) {
	limit, from := pickRetention(stamp.KeyMaxRetention, levels)
	for _, key := range retentionKeys {
		text, isSet := levels[0].written[key]
		value, err := parseRetention(text)
		switch {
		case !isSet || err != nil:
		case value.Longer(limit):
			refusal := fmt.Sprintf("%s: %s is above %s; shorten it", key.Annotation(), stamp.Quote(text), from.Describe(limit))
			found = append(found, Finding{Severity: Error, Text: refusal, value: text})
		case stamp.RetainFor(value).IsSuspect() && strings.HasSuffix(stamp.Trim(text), "m"):
			found = append(found, warningf(`%s: %s is in minutes; for months, write days, such as "180d"`, key.Annotation(), stamp.Quote(text)))
		}
	}
	return found
}

// warnIfRetentionShorter says nothing where only the archiver knows one of the two lengths.
func (r *Resolver) warnIfRetentionShorter(namespace, old *metav1.ObjectMeta) []Finding {
	before := r.Retention(old, stamp.After(0)).Retention
	after := r.Retention(namespace, stamp.Never()).Retention
	if after.Covers(before) {
		return nil
	}
	return []Finding{warningf(`a shorter retention removes no copy until "podlapse archive erase --expired -n %s --confirm"`, namespace.Name)}
}

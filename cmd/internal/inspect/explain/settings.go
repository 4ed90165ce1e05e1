package explain

import (
	"cmp"
	"fmt"
	"slices"

	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/webhook/policy"
)

// notRecorded stands for the value of a setting that a stamp does not carry.
const notRecorded = "(not in the stamp)"

func (s *subject) settings(r resolved) []policy.Setting {
	var local []policy.Setting
	if r.localErr == nil {
		local = r.local.Settings()
	}
	switch known := cmp.Or(s.stamp, r.served); {
	case known == nil:
		return local
	case s.kind == owners.Pod:
		return settingsOf(known, local)
	default:
		return runSettingsOf(known)
	}
}

func runSettingsOf(s *stamp.Stamp) (settings []policy.Setting) {
	for _, key := range stamp.RunKeys() {
		if value := s.Value(key); value != "" {
			settings = append(settings, policy.Setting{Key: key, Value: value, Source: s.From.Of(key)})
		}
	}
	return settings
}

// settingsOf takes the stamp's word wherever it has one. Locks and the owners
// list leave no trace in it, so they come from today's settings, if any.
func settingsOf(s *stamp.Stamp, today []policy.Setting) []policy.Setting {
	var settings []policy.Setting
	for _, key := range policy.Keys() {
		setting, now := policy.Setting{Key: key, Value: s.Value(key), Source: s.From.Of(key)}, policy.Setting{}
		if i := slices.IndexFunc(today, func(t policy.Setting) bool { return t.Key == key }); i >= 0 {
			now = today[i]
		}
		if key == stamp.KeyDelay || key == stamp.KeyJobTTL || key.IsRun() {
			continue
		}
		switch key {
		case stamp.KeyLocked:
			if now.Key == "" || now.Source == stamp.SourceBuiltIn {
				continue
			}
			setting = now
		case stamp.KeyOwners:
			setting.Value = notRecorded
			if now.Source == setting.Source {
				setting.Value = now.Value
			}
		}
		if how, limit := policy.Overruled(&s.Policy, key); how != "" {
			setting.Limits = []string{fmt.Sprintf("%s %s %s, from %s", how, limit, s.Value(limit), s.From.Of(limit))}
		}
		if now.Value == setting.Value && now.Source == setting.Source {
			setting.Limits = append(setting.Limits, now.Locks...)
		}
		settings = append(settings, setting)
	}
	return settings
}

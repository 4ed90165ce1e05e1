package stamp

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// Source says where a setting was written: "Namespace/ci", "CronJob/report",
// a ProfileSource, or one of the constants.
type Source string

// The sources that are not a namespace or an owner.
const (
	SourcePod     Source = "the pod"
	SourceCluster Source = "the cluster default"
	SourceBuiltIn Source = "the built-in default"
)

// profilePrefix is not "Profile/", since an owner can be of a kind with that name.
const profilePrefix = "the profile "

// ProfileSource returns the source of a profile's settings.
func ProfileSource(name string) Source { return Source(profilePrefix + name) }

// IsProfile reports whether s is a ProfileSource.
func (s Source) IsProfile() bool { return strings.HasPrefix(string(s), profilePrefix) }

// Sources records where each setting that is not built in came from. It is
// packed into a string so that a Policy is comparable, and equal policies can
// share their memory.
type Sources struct {
	packed string
}

const sourceSeparator = "\x00"

// NewSources packs from.
func NewSources(from map[Key]Source) Sources {
	var packed strings.Builder
	for _, key := range slices.Sorted(maps.Keys(from)) {
		for _, part := range []string{string(key), string(from[key])} {
			packed.WriteString(strings.ReplaceAll(part, sourceSeparator, ""))
			packed.WriteString(sourceSeparator)
		}
	}
	return Sources{packed: packed.String()}
}

// Of returns the source of a setting.
func (s Sources) Of(key Key) Source {
	from := s.unpack()
	if source, ok := from[key]; ok {
		return source
	}
	isPart := key == KeySucceededDelay || key == KeyFailedDelay || key == KeyDisruptedDelay
	if source, ok := from[KeyDelay]; ok && isPart {
		return source
	}
	return SourceBuiltIn
}

func (s Sources) unpack() map[Key]Source {
	parts := strings.Split(s.packed, sourceSeparator)
	from := make(map[Key]Source, len(parts)/2)
	for i := 0; i+1 < len(parts); i += 2 {
		from[Key(parts[i])] = Source(parts[i+1])
	}
	return from
}

// MarshalJSON implements json.Marshaler.
func (s Sources) MarshalJSON() ([]byte, error) { return json.Marshal(s.unpack()) }

// UnmarshalJSON implements json.Unmarshaler.
func (s *Sources) UnmarshalJSON(data []byte) error {
	var from map[Key]Source
	if err := json.Unmarshal(data, &from); err != nil {
		return err
	}
	*s = NewSources(from)
	return nil
}

package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"podlapse.io/podlapse/reaper/stamp"
)

// lockSet holds the keys that workloads and pods may not override.
type lockSet []stamp.Key

const everyKey stamp.Key = "*"

func parseLocked(text string) (lockSet, error) {
	var locked lockSet
	for _, item := range splitList(text) {
		key := stamp.Key(strings.TrimPrefix(strings.ToLower(item), stamp.Prefix))
		switch {
		case key == everyKey || slices.Contains(allKeys, key):
			locked = append(locked, key)
		case key == "none":
		case key == stamp.KeyProfile:
			return nil, errors.New("only a namespace takes a profile, so that needs no lock; name the settings to lock")
		case key.Annotation() == stamp.HoldAnnotation:
			return nil, fmt.Errorf("a hold cannot be locked; bound it with %s", stamp.KeyMaxDelay.Annotation())
		default:
			return nil, fmt.Errorf("%s is not a setting; %s", stamp.Quote(item), suggestKey(string(key), ""))
		}
	}
	return locked, nil
}

func (l lockSet) has(key stamp.Key) bool {
	whole, isPart := wholeOf(key)
	return slices.Contains(l, everyKey) || slices.Contains(l, key) || isPart && slices.Contains(l, whole)
}

func (l lockSet) String() string {
	names := make([]string, len(l))
	for i, key := range l {
		names[i] = string(key)
	}
	return strings.Join(names, ",")
}

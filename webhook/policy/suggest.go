package policy

import (
	"strings"

	"github.com/hbollon/go-edlib"

	"podlapse.io/podlapse/reaper/stamp"
)

// otherToolsWords are names from other cleaners that no edit distance finds.
var otherToolsWords = map[string]stamp.Key{
	"ttl": stamp.KeyDelay, "deletedelayduration": stamp.KeyDelay, "labelselector": stamp.KeySelector,
	"successdelay": stamp.KeySucceededDelay, "successfuldelay": stamp.KeySucceededDelay,
	"completeddelay": stamp.KeySucceededDelay, "failuredelay": stamp.KeyFailedDelay,
	"evicteddelay": stamp.KeyDisruptedDelay, "keepcomplete": stamp.KeyKeepSucceeded,
	"keepsuccessful": stamp.KeyKeepSucceeded, "keepfailures": stamp.KeyKeepFailed,
}

// fixForKey searches for the nearest key only if so few came before that it will be shown.
func fixForKey(name string, earlier int) string {
	if earlier >= maxFindings {
		return "remove it"
	}
	return suggestKey(name[len(stamp.Prefix):], stamp.Prefix)
}

// suggestKey returns the fix for an unknown key, given without our prefix.
func suggestKey(name, prefix string) string {
	if key, ok := otherToolsWords[fold(name)]; ok {
		return "did you mean " + prefix + string(key) + "?"
	}
	known := []string{"hold", "enabled", "paused", string(stamp.KeyProfile)}
	for _, key := range allKeys {
		known = append(known, string(key))
	}
	if near, ok := nearest(strings.ToLower(name), known); ok {
		return "did you mean " + prefix + near + "?"
	}
	return "remove it, or use a key such as strategy, delay, owners or selector"
}

// nearest returns the candidate that is the fewest edits from word, if that is
// few enough to be a typo.
func nearest(word string, candidates []string) (string, bool) {
	best, least := "", max(2, min(len(word)/3, 5))+1
	for _, candidate := range candidates {
		if len(word) > 2*len(candidate) {
			continue
		}
		if d := edlib.OSADamerauLevenshteinDistance(word, candidate); d < least {
			best, least = candidate, d
		}
	}
	return best, best != ""
}

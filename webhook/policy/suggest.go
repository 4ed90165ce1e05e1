package policy

import (
	"strings"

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

// suggestKey returns the fix for an unknown key, given without our prefix.
func suggestKey(name, prefix string) string {
	if key, ok := otherToolsWords[fold(name)]; ok {
		return "did you mean " + prefix + string(key) + "?"
	}
	known := []string{"hold", "enabled"}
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
		if d := distance(word, candidate); d < least {
			best, least = candidate, d
		}
	}
	return best, best != ""
}

// distance counts insertions, deletions, replacements and swaps of neighbours.
func distance(a, b string) int {
	rows := make([][]int, len(a)+1)
	for i := range rows {
		rows[i] = make([]int, len(b)+1)
		for j := range rows[i] {
			if i == 0 || j == 0 {
				rows[i][j] = i + j
				continue
			}
			replace := rows[i-1][j-1]
			if a[i-1] != b[j-1] {
				replace++
			}
			rows[i][j] = min(replace, rows[i-1][j]+1, rows[i][j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				rows[i][j] = min(rows[i][j], rows[i-2][j-2]+1)
			}
		}
	}
	return rows[len(a)][len(b)]
}

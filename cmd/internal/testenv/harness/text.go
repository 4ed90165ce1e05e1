package harness

import "testing"

// AssertSameText is for texts that are too long to print. It shows where they first differ.
func AssertSameText(t testing.TB, want, got string) {
	t.Helper()
	if want == got {
		return
	}
	same := 0
	for same < min(len(want), len(got)) && want[same] == got[same] {
		same++
	}
	t.Errorf("got %d bytes for %d; after %d come %.80q for %.80q", len(got), len(want), same, got[same:], want[same:])
}

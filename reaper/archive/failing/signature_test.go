package failing

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"
)

func TestDifferentFailuresHaveDifferentSignatures(t *testing.T) {
	chained := logOfRun(t, "python-chained")
	for _, pair := range [][2]string{
		{logOfRun(t, "go-test"), logOfRun(t, "go-test-other")},
		{chained, strings.Replace(chained, "FileNotFoundError", "PermissionError", 1)},
		{"--- FAIL: TestA (0.00s)\npanic: no map", "--- FAIL: TestB (0.00s)\npanic: no map"},
		{"--- FAIL: TestV1 (0.00s)", "--- FAIL: TestV2 (0.00s)"},
		{"--- FAIL: TestA (0.00s)\n    a_test.go:8: no total", "--- FAIL: TestA (0.00s)\n    a_test.go:8: no tax"},
		{"____ test_tax ____\nE   assert 1 == 2", "____ test_total ____\nE   assert 1 == 2"},
		{"error: the server returned 403", "error: the server returned 503"},
		{"error[E0308]: see above", "error[E0425]: see above"},
		{`{"level":"error","msg":"stopped","error":"refused"}`, `{"level":"error","msg":"stopped","error":"no table"}`},
	} {
		assert.NotEqual(t, find(t, pair[0]).Signature, find(t, pair[1]).Signature, pair[0])
	}
}

// A page or a chat keeps indents and gaps with no-break spaces.
func TestALogThatWasCopiedFromAPageKeepsItsSignature(t *testing.T) {
	gaps := regexp.MustCompile(`(?m)^ +| {2,}`)
	for name := range runs {
		log := logOfRun(t, name)
		copied := gaps.ReplaceAllStringFunc(log, func(gap string) string { return strings.ReplaceAll(gap, " ", noBreakSpace) })
		assert.Equal(t, find(t, log).Signature, find(t, copied).Signature, name)
	}
}

func TestOnlyTheMessagesOfAnEntryAreSigned(t *testing.T) {
	one := find(t, `{"level":"error","host":"alpha","msg":"stopped","error":"refused"}`)
	other := find(t, `{"error":"refused","msg":"stopped","level":"error","host":"beta"}`)
	assert.Equal(t, one.Signature, other.Signature)
}

func timeIn(layout string) *rapid.Generator[string] {
	return rapid.Map(rapid.Int64Range(0, 1<<62), func(ns int64) string { return time.Unix(0, ns).UTC().Format(layout) })
}

// varying has what differs between two runs of one failure.
var varying = map[string]*rapid.Generator[string]{
	"a time":             timeIn(time.RFC3339Nano),
	"a date in words":    timeIn(time.UnixDate),
	"a duration":         rapid.Map(rapid.Int64Range(1, 1<<45), func(ns int64) string { return time.Duration(ns).String() }),
	"a number":           rapid.StringMatching(`[0-9]{1,9}(\.[0-9]{1,3})?`),
	"an address":         rapid.StringMatching(`10(\.[0-9]{1,3}){3}:[0-9]{4,5}`),
	"an IPv6 address":    rapid.StringMatching(`\[fd00(:[0-9a-f]{4}){2}::[0-9a-f]{1,4}\]:[0-9]{4,5}`),
	"a pointer":          rapid.StringMatching(`0x[0-9a-f]{6,12}`),
	"a hash":             rapid.StringMatching(`[0-9a-f]{7,64}`),
	"a UUID":             rapid.StringMatching(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`),
	"a Job's pod":        rapid.StringMatching(`nightly-[0-9]{8}-[bcdfghjklmnpqrstvwxz2456789]{5}`),
	"a Deployment's pod": rapid.StringMatching(`shop-[bcdf4-9]{9,10}-[bcdfghjklmnpqrstvwxz2456789]{5}`),
	"a temporary file":   rapid.StringMatching(`/tmp/tmp\.?[a-zA-Z0-9_]{8}`),
	"a temporary folder": rapid.StringMatching(`/tmp/build-[a-zA-Z0-9]{6}/orders\.csv`),
}

func TestASignatureIgnoresWhatVariesBetweenRuns(t *testing.T) {
	formats := rapid.SampledFrom([]string{
		"ERROR no reply for %s from the shop", "panic: lost %s", `{"level":"error","msg":"stopped","error":"lost (%s)"}`,
		"--- FAIL: TestCheckout (0.02s)\n    checkout_test.go:88: got %s, want more",
	})
	for name, values := range varying {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			format := formats.Draw(t, "format")
			one := find(t, fmt.Sprintf(format, values.Draw(t, "one")))
			other := find(t, progress(3)+fmt.Sprintf(format, values.Draw(t, "other")))
			assert.Equal(t, one.Signature, other.Signature)
		}))
	}
}

func TestAShapeIsAppended(t *testing.T) {
	assert.Equal(t, "7 0 rows of worker0, exit code 3", string(AppendShape([]byte("7 "), []byte(" 1,200  rows of worker12, exit code 3"))))
}

func BenchmarkAppendShape(b *testing.B) {
	text := []byte("compiled example.com/shop/package123 in 4567 ms, output 9f86d081884c7d65")
	b.SetBytes(int64(len(text)))
	var shape []byte
	for b.Loop() {
		shape = AppendShape(shape[:0], text)
	}
}

package explain_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const failedTest = "--- FAIL: TestCheckout (0.02s)\n    checkout_test.go:88: total = 1999, want 2000\nFAIL\n"

func saved(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "main.log")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func gzipped(t *testing.T, log string) string {
	t.Helper()
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err := packer.Write([]byte(log))
	require.NoError(t, err)
	require.NoError(t, packer.Close())
	return packed.String()
}

func prefixed(prefix, log string) string {
	return prefix + strings.ReplaceAll(strings.TrimSuffix(log, "\n"), "\n", "\n"+prefix) + "\n"
}

func TestALogGivesOneAnswerHoweverItWasSaved(t *testing.T) {
	want := text(t, "--log", saved(t, failedTest))
	require.Regexp(t, `^The failing line is line 1:

> 1  --- FAIL: TestCheckout \(0.02s\)
  2      checkout_test.go:88: total = 1999, want 2000
  3  FAIL

Signature: [0-9a-f]{10}
$`, want)
	crlf := strings.ReplaceAll(failedTest, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	require.NoError(t, err)
	for name, content := range map[string]string{
		"a byte order mark":     "\ufeff" + failedTest,
		"CRLF":                  crlf,
		"UTF-16":                utf16,
		"no last newline":       strings.TrimSuffix(failedTest, "\n"),
		"gzip":                  gzipped(t, failedTest),
		"--timestamps":          prefixed("2026-03-01T12:00:00.123456789Z ", failedTest),
		"--prefix":              prefixed("[pod/nightly-x7k2p/main] ", failedTest),
		"--prefix --timestamps": prefixed("[pod/nightly-x7k2p/main] 2026-03-01T12:00:00.123456789+01:00 ", failedTest),
	} {
		assert.Equal(t, want, text(t, "--log", saved(t, content)), name)
		assert.Equal(t, want, explain(t, content, "--log", "-").Stdout, name)
	}
}

func TestALogThatWasTruncatedWhileItWasOpen(t *testing.T) {
	assert.Contains(t, text(t, "--log", saved(t, strings.Repeat("\x00", 9000)+"ok\n"+failedTest)), "The failing line is line 2:")
}

func TestALogInWhichNoLineStandsOut(t *testing.T) {
	assert.Contains(t, explain(t, "loaded 1\nloaded 2\n", "--log", "-").Stdout, "No line stands out. The log ends with:\n\n  1  loaded 1\n")
}

func TestWhatIsNoLog(t *testing.T) {
	const blankLine = " \n"
	for content, want := range map[string]string{
		"":        "stdin: the log has no text",
		blankLine: "stdin: the log has no text",

		"PK\x03\x04\x14\x00\x00\x00\x08\x00\x00\x00": "stdin: this is not text",
		gzipped(t, failedTest)[:30]:                  "stdin: unexpected EOF",
	} {
		got := explain(t, content, "--log", "-")
		assert.NotZero(t, got.Code, want)
		assert.Contains(t, got.Stderr, want)
		assert.Empty(t, got.Stdout, want)
	}
}

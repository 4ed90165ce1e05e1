package archive

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
)

func TestALogIsMatchedQuotedAndShownAsItIsSeen(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.start()
	const bar = "training |#####     | 50/100"
	filler := strings.Repeat("x", 200_000)
	printed := "\x1b[1m\x1b[31merror\x1b[0m\x1b[1m: could not compile\x1b[0m app\r\n" +
		"see \x1b]8;;https://example.com/hidden\x1b\\the manual\x1b]8;;\x1b\\ \xff\n" +
		"its start " + filler + " its middle " + filler + " its end\n" +
		"\roverdrawn" + strings.Repeat("\r"+bar, 20_000) + "RuntimeError: device out of memory\n"
	saved := r.Space(t, "true", "delay=0", "archive=all")
	saved.AwaitGone(r.ran(saved, archiving.Pod(saved.Name, "build"), 1, printed))
	live := r.Space(t, "true", "delay=1h")
	r.ran(live, archiving.Pod(live.Name, "build"), 1, printed)
	page, user := r.page(r.Kubeconfig)

	for name, s := range map[string]*harness.Space{"from the archive": saved, "from the node": live} {
		t.Run(name, func(t *testing.T) {
			assert.Zero(t, strings.Compare(printed, r.admin(s, "logs", "build").Stdout), "logs stays exact")

			lines := lastLinesIn(t, r.typed(s, "explain build -o json"))
			require.Len(t, lines, 4)
			assert.Equal(t, []string{"error: could not compile app", "see the manual \ufffd"}, lines[:2])
			assert.Regexp(t, `^its start x{200,250} \[…\] x{200,250} its end$`, lines[2])
			assert.Equal(t, bar+"RuntimeError: device out of memory", lines[3])
			assert.Contains(t, r.typed(s, "explain build").Stdout, "  "+lines[3]+"\n")

			pod := page.Base + "/ns/" + s.Name + "/pod/build"
			above, shown, hasLog := strings.Cut(fetch(t, user, http.MethodGet, pod).body, `id="log"`)
			require.True(t, hasLog)
			if s == saved {
				assert.Contains(t, above, "<samp>"+lines[3]+"</samp>", "the failing line")
			}
			assert.Contains(t, shown, `<span class="fg1 bold">error</span><span class="bold">: could not compile</span> app<`)
			assert.Regexp(t, `its start x+ \[…\] x+ its end`, shown)
			assert.Equal(t, 1, strings.Count(shown, bar))
			assert.NotContains(t, above+shown, "example.com/hidden")
			assert.Contains(t, fetch(t, user, http.MethodGet, pod+"/log").body, "\roverdrawn\r", "the download stays exact")
			assertFinds(t, user, pod)
		})
	}

	t.Run("the page's search", func(t *testing.T) { assertFinds(t, user, page.Base+"/ns/"+saved.Name+"/search") })
	t.Run("grep", func(t *testing.T) {
		for pattern, want := range map[string]harness.Result{
			"^error: could not compile app$": {Stdout: "build/main:error: could not compile app\n"},
			"see the manual":                 {Stdout: "build/main:see the manual \xff\n"},
			"out of memory":                  {Stdout: "build/main:" + bar + "RuntimeError: device out of memory\n"},
			"overdrawn|hidden|31m":           {Code: 1},
		} {
			assert.Equal(t, want, r.admin(saved, "grep", pattern), pattern)
		}
		long := r.admin(saved, "grep", "its middle").Stdout
		assert.Equal(t, "build/main:its start  […]  its middle  […]  its end\n", strings.ReplaceAll(long, "x", ""))
	})
}

func lastLinesIn(t *testing.T, result harness.Result) []string {
	t.Helper()
	require.Zero(t, result.Code, result.Stderr)
	var explained struct {
		LastLines struct{ Lines []string }
	}
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &explained))
	return explained.LastLines.Lines
}

// assertFinds takes the address of a page that searches.
func assertFinds(t *testing.T, user *http.Client, address string) {
	t.Helper()
	find := func(text string) string {
		return fetch(t, user, http.MethodGet, address+"?only=matches&q="+url.QueryEscape(text)).body
	}
	assert.Contains(t, find("ror: could"), "er<mark>ror: could</mark> not compile app<")
	assert.Regexp(t, `its start x+ \[…\] x+ <mark>its middle</mark> x+ \[…\] x+ its end`, find("its middle"))
	assert.NotContains(t, find("overdrawn"), "<mark>")
}

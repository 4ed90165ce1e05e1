package main

import (
	"context"
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
)

func TestMain(m *testing.M) {
	harness.BecomePodlapse()
	archiving.BecomeArchiver()
	os.Exit(m.Run())
}

func TestTheDemoShowsThreePodsGoAndTheFailedOneStay(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	out := &follower{interrupt: interrupt}
	require.NoError(t, run(ctx, out, true), out.String())
	assert.Regexp(t, `(?s)Latest failures.*Job/tests-29471.*<svg class="chart".*CronJob/nightly-backup`, out.page)

	shown, stays, _ := strings.Cut(out.String(), "What stays")
	assert.Contains(t, shown, "in place of a kubelet")
	assert.Contains(t, shown, "TaskRun/deploy has not recorded the result yet")
	assert.Equal(t, 4, strings.Count(shown, `{"v":1,`))
	assert.Equal(t, 3, strings.Count(shown, "deleted pod: "))
	assert.Regexp(t, `nightly-1-\w+ +Failed +wait .*failed-delay 48h, from CronJob/nightly`, stays)
	assert.Contains(t, stays, "2 pods:")
	assert.Regexp(t, `deleted pod: .*migrate[\s\S]*\$ podlapse logs migrate -n ci\s+error: the schema is locked`, stays)
	assert.Regexp(t, `\$ podlapse logs migrate -n ci --attempt 1\s+applying \S+\s+error: no space left on device\s+==> Six`, stays)
	_, answer, _ := strings.Cut(stays, "$ podlapse explain job/tests-29471")
	assert.Regexp(t, `> +[78] .*(TestCheckout|total = 1999)`, answer)
	assert.Regexp(t, `New: seen 3 times, .* Since Job/tests-29468, which passed:`+
		`\s+image of main +shop:1.41 -> shop:1.42\s+env GIT_SHA +changed\n`, answer)
	assert.Regexp(t, `podlapse history -n ci --archive-url=https://\S+ --archive-ca=\S+\n`, stays)
	assert.Contains(t, stays, "==> Stopped")
}

// follower opens the link that the demo prints, and then interrupts it.
type follower struct {
	strings.Builder
	interrupt func()
	page      string
}

func (f *follower) Write(line []byte) (int, error) {
	if link := strings.TrimSpace(string(line)); strings.HasPrefix(link, "http://") {
		defer f.interrupt()
		jar, _ := cookiejar.New(nil) // It cannot fail.
		response, err := (&http.Client{Jar: jar}).Get(link)
		if err != nil {
			return 0, err
		}
		defer response.Body.Close()
		page, _ := io.ReadAll(response.Body) // The test looks at what came.
		f.page = string(page)
	}
	return f.Builder.Write(line)
}

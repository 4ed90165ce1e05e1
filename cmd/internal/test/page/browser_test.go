//go:build ui

package page

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
)

func startBrowser(t *testing.T) context.Context {
	path, err := exec.LookPath(cmp.Or(os.Getenv("CHROMIUM"), "chromium"))
	require.NoError(t, err, "install Chromium, or name it in CHROMIUM")
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	browser, _ := chromedp.NewContext(allocator)
	require.NoError(t, chromedp.Do(browser))
	t.Cleanup(func() { assert.NoError(t, chromedp.Cancel(browser)) })
	return browser
}

// tab fails its test on an error, and on any word from a script or from the content security policy.
type tab struct {
	t    *testing.T
	ctx  context.Context
	base string
	// status is that of the page that is shown.
	status int
}

const (
	wide, narrow, tall = 1360, 400, 860
	zone               = "Asia/Kathmandu"
)

func (r *rig) newTab(t *testing.T, base string) *tab {
	ctx, closeTab := chromedp.NewContext(r.browser)
	require.NoError(t, chromedp.Do(ctx, chromedp.EmulateViewport(wide, tall)))
	_, err := chromedp.Call(ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: zone})
	require.NoError(t, err)
	listening, stopListening := context.WithCancel(ctx)
	messages := chromedp.Console(listening)
	heard := make(chan []string)
	go func() {
		var said []string
		for message, err := range messages {
			// The browser also notes each status other than 200.
			if err == nil && message.Source != "network" {
				said = append(said, message.String())
			}
		}
		heard <- said
	}()
	t.Cleanup(func() {
		stopListening()
		assert.Empty(t, <-heard, "the browser's console")
		closeTab()
	})
	return &tab{t: t, ctx: ctx, base: base}
}

func run[T any](b *tab, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, harness.Patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	require.NoError(b.t, err)
	return result
}

func evaluate[T any](b *tab, format string, args ...any) T {
	b.t.Helper()
	return run(b, chromedp.Evaluate[T](fmt.Sprintf(format, args...)))
}

// navigate does what leads to another page, and waits for that.
func (b *tab) navigate(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, harness.Patience)
	defer cancel()
	response, err := chromedp.RunResponse(ctx, steps...)
	require.NoError(b.t, err)
	require.NotNil(b.t, response, "the page has stayed")
	b.status = int(response.Status)
}

func (b *tab) visit(address string) {
	b.t.Helper()
	if strings.HasPrefix(address, "/") {
		address = b.base + address
	}
	b.navigate(chromedp.Navigate(address))
}

func linkWith(text string) string { return fmt.Sprintf(`(//main//a[contains(., %q)])[1]`, text) }

// follow clicks the first link that has a text.
func (b *tab) follow(text string) {
	b.t.Helper()
	b.navigate(chromedp.Click(linkWith(text)))
}

func (b *tab) submit(field, text string) {
	b.t.Helper()
	b.navigate(chromedp.SendKeys(chromedp.CSS(field), text+"\r"))
}

func (b *tab) back() {
	b.t.Helper()
	left := b.location()
	evaluate[bool](b, `history.back(), true`)
	require.Eventually(b.t, func() bool {
		// It fails while one page gives way to the other.
		arrived, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](fmt.Sprintf(
			`location.pathname + location.search != %q && document.readyState == "complete"`, left)))
		return arrived
	}, harness.Patience, 50*time.Millisecond)
}

func (b *tab) location() string { return evaluate[string](b, `location.pathname + location.search`) }

// text is what a reader sees in all the elements that match.
func (b *tab) text(selector string) string {
	b.t.Helper()
	return evaluate[string](b, `[...document.querySelectorAll(%q)].map((e) => e.innerText).join("\n")`, selector)
}

func (b *tab) count(selector string) int {
	b.t.Helper()
	return evaluate[int](b, `document.querySelectorAll(%q).length`, selector)
}

func (b *tab) await(selector string, count int) {
	b.t.Helper()
	run(b, chromedp.Poll[bool](fmt.Sprintf(`document.querySelectorAll(%q).length == %d`, selector, count)))
}

// shows reports whether an element can be seen with no scrolling.
func (b *tab) shows(selector string) bool {
	b.t.Helper()
	return evaluate[bool](b, `((e) => {
		const box = e.getBoundingClientRect();
		return e.contains(document.elementFromPoint(box.left + 4, box.top + box.height / 2));
	})(document.querySelector(%q))`, selector)
}

func (b *tab) setTheme(theme string) {
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}}
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
	require.NoError(b.t, err)
}

// look checks the page in both themes and in a narrow window, and takes its pictures.
func (b *tab) look(name string) {
	b.t.Helper()
	backgrounds := map[string]bool{}
	for _, view := range []struct {
		name, theme string
		width       int64
	}{{"dark", "dark", wide}, {"narrow", "light", narrow}, {"light", "light", wide}} {
		b.setTheme(view.theme)
		run(b, chromedp.EmulateViewport(view.width, tall))
		backgrounds[evaluate[string](b, `getComputedStyle(document.body).backgroundColor`)] = true
		assert.LessOrEqual(b.t, evaluate[int64](b, `document.documentElement.scrollWidth`), view.width, "%s scrolls sideways", name)
		if *screenshots != "" {
			picture := run(b, chromedp.FullScreenshot(100))
			require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, name+"-"+view.name+".png"), picture, 0o600))
		}
	}
	assert.Len(b.t, backgrounds, 2, "the two themes of %s", name)
}

// awaitText waits until the elements that match have a text, even if that takes another page.
func (b *tab) awaitText(selector, text string) {
	b.t.Helper()
	script := fmt.Sprintf(`[...document.querySelectorAll(%q)].map((e) => e.innerText).join("\n")`, selector)
	require.EventuallyWithT(b.t, func(t *assert.CollectT) {
		shown, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](script))
		assert.NoError(t, err)
		assert.Contains(t, shown, text)
	}, harness.Patience, 100*time.Millisecond)
}

func (b *tab) click(selector string) {
	b.t.Helper()
	run(b, chromedp.Click(chromedp.CSS(selector)))
}

// line selects the line of the log's pane that has a number.
func line(number int) string {
	return fmt.Sprintf(`.pane .line:has(.number:is([href*="line=%d&"], [href$="line=%d"]))`, number, number)
}

// offered runs the page's command that has a verb.
func (r *rig) offered(b *tab, verb string) string {
	b.t.Helper()
	for command := range strings.Lines(b.text(".command code")) {
		if _, rest, has := strings.Cut(command, "podlapse "+verb+" "); has {
			result := harness.Run(harness.Command(r.Kubeconfig, strings.Fields(verb+" "+rest)...))
			require.Zero(b.t, result.Code, "%s: %s", command, result.Stderr)
			return result.Stdout
		}
	}
	require.Fail(b.t, "no such command", "%s is not among:\n%s", verb, b.text(".command code"))
	return ""
}

package archive

import (
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
)

// blockOf returns the first block of the manual's page on alerts that has a language and a text.
func blockOf(t *testing.T, language, text string) string {
	page, err := os.ReadFile("../../../../docs/alerts.md")
	require.NoError(t, err)
	for _, block := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		if strings.Contains(block[1], text) {
			return block[1]
		}
	}
	require.FailNow(t, "the page has no such block", "%s with %q", language, text)
	return ""
}

// chat stands for Slack, behind an Alertmanager that has the manual's routes and template.
type chat struct {
	*archiving.Alertmanager
	t *testing.T

	mu       sync.Mutex
	messages []message
}

type message struct {
	room        string
	Title, Text string
	Link        string `json:"title_link"`
}

// String is what a reader sees.
func (m message) String() string { return html.UnescapeString(m.Title + "\n" + m.Text) }

func newChat(t *testing.T) *chat {
	c := &chat{t: t}
	slack := httptest.NewServer(c)
	t.Cleanup(slack.Close)
	config := strings.NewReplacer(
		"/etc/alertmanager/secrets/", "", "  receiver: platform\n", "  receiver: platform\n  group_wait: 0s\n  group_interval: 200ms\n",
	).Replace(blockOf(t, "yaml", "slack_configs"))
	var err error
	c.Alertmanager, err = archiving.NewAlertmanager(t.TempDir(), map[string]string{
		"alertmanager.yml": config, "podlapse.tmpl": blockOf(t, "gotemplate", "define"),
		"shop-slack": slack.URL + "/shop", "data-slack": slack.URL + "/data",
	})
	require.NoError(t, err)
	t.Cleanup(c.Stop)
	return c
}

func (c *chat) start() *chat {
	require.NoError(c.t, c.Start(c.t.Context()))
	return c
}

func (c *chat) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body struct{ Attachments []message }
	if !assert.NoError(c.t, json.NewDecoder(r.Body).Decode(&body)) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range body.Attachments {
		m.room = strings.TrimPrefix(r.URL.Path, "/")
		c.messages = append(c.messages, m)
	}
	fmt.Fprint(w, "ok")
}

// about returns the messages on one namespace.
func (c *chat) about(namespace string) []message {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.messages), func(m message) bool { return !strings.HasSuffix(m.Title, " "+namespace) })
}

// await waits until a namespace has had just those messages, in any order. "+NAME" is a CronJob's failure, and "-NAME" its end.
func (c *chat) await(t *testing.T, namespace string, wanted ...string) []message {
	t.Helper()
	slices.Sort(wanted)
	title := regexp.MustCompile(`^(?:(Resolved): )?(?:CronJob/)?(\S+) failed in`)
	var got []string
	err := harness.Await(t.Context(), func() error {
		got = nil
		for _, m := range c.about(namespace) {
			parts := title.FindStringSubmatch(m.Title)
			got = append(got, map[string]string{"": "+", "Resolved": "-"}[parts[1]]+parts[2])
		}
		if len(got) < len(wanted) {
			return fmt.Errorf("there have been only %v of %v", got, wanted)
		}
		return nil
	})
	require.NoError(t, err)
	require.ElementsMatch(t, wanted, got)
	return c.about(namespace)
}

type firingAlert struct{ Labels, Annotations map[string]string }

// firing asks Alertmanager itself.
func (c *chat) firing(t *testing.T, namespace string) (alerts []firingAlert) {
	answer := fetch(t, http.DefaultClient, http.MethodGet, c.URL+"/api/v2/alerts?filter=namespace%3D%22"+namespace+"%22")
	require.NoError(t, json.Unmarshal([]byte(answer.body), &alerts))
	return alerts
}

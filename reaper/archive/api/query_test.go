package api

import (
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/reaper/archive/logtext"
)

func TestAQueryAndAGrepSurviveTheirURL(t *testing.T) {
	noon := time.Date(2030, 1, 31, 12, 0, 0, 0, time.UTC)
	q := Query{
		Kind: "Job", Name: "a", UID: "b", Owner: "cronjob/c", Selector: "d in (e, f)", Outcomes: []string{"Failed", "Disrupted"},
		Since: noon, Until: noon.Add(time.Hour), Limit: 1, Workload: "job/g-*", Periods: 2, Latest: 3, LatestFailed: true,
	}
	g := logtext.Grep{Pattern: "a+ & b", IgnoreCase: true, Fixed: true, Context: 2, CountOnly: true, Container: "main"}
	values, err := url.ParseQuery(GrepValues(q, g).Encode())
	require.NoError(t, err)
	parsed, err := ParseQuery(values)
	require.NoError(t, err)
	assert.Equal(t, q, parsed)
	parsedGrep, err := ParseGrep(values)
	require.NoError(t, err)
	assert.Equal(t, g, parsedGrep)
	assert.Empty(t, Query{Namespace: "ci"}.Values())
}

func TestAQueryGetsTheDefaultsOfItsRequest(t *testing.T) {
	search, err := Query{}.ForPods()
	require.NoError(t, err)
	assert.Equal(t, Query{Since: time.Unix(0, 0).UTC(), Limit: 500}, search)
	grep, err := Query{}.ForGrep()
	require.NoError(t, err)
	assert.Greater(t, grep.Limit, MaxLimit)
	sums, err := Query{}.ForReport()
	require.NoError(t, err)
	assert.Equal(t, 14, sums.Periods)
}

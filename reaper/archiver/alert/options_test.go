package alert

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnAddressAsPeopleGiveIt(t *testing.T) {
	var options Options
	for _, address := range []string{
		"http://am:9093", " http://am:9093/\n", "HTTP://am:9093/api/v2/alerts", "http://am:9093/api/v1/",
		"http://am:9093/#/alerts?silenced=false", "https://me:secret@am/prefix/api/v2",
	} {
		require.NoError(t, options.AddAlertmanager(address), address)
	}
	require.Len(t, options.Alertmanagers, 2)
	assert.Equal(t, "http://am:9093", shown(options.Alertmanagers[0]))
	assert.Equal(t, "https://am/prefix", shown(options.Alertmanagers[1]))

	for address, cause := range map[string]string{
		"": "must start with", "am:9093": "must start with", "ftp://am": "must start with", "http://": "no host", "http://:9093": "no host",
		"http://me:secret@am:port": "not a URL", "http://a m": "not a URL", "http://am:70000": "its port",
		"http://am?token=secret": "question mark",
	} {
		err := options.AddAlertmanager(address)
		require.ErrorContains(t, err, cause, address)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestLabels(t *testing.T) {
	var labels Labels
	require.NoError(t, labels.AddFixed("cluster = eu=1"))
	for _, key := range []string{"team", "team", " example.com/cost-centre", "3rd", "absent"} {
		require.NoError(t, labels.AddOfNamespace(key))
	}
	assert.Equal(t,
		map[string]string{"alertname": Name, "namespace": "ci", "cluster": "eu=1", "team": "a", "example_com_cost_centre": "b", "_3rd": "c"},
		labels.of("ci", map[string]string{"team": "a", "example.com/cost-centre": "b", "3rd": "c", "cluster": "forged"}))

	for _, key := range []string{"namespace", "cluster", "example-com/cost.centre", "a b", ""} {
		require.Error(t, labels.AddOfNamespace(key), key)
	}
	for _, assignment := range []string{"team=x", "alertname=x", "a-b=c", "a=", "a"} {
		require.Error(t, labels.AddFixed(assignment), assignment)
	}
}

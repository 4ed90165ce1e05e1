package status

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"podlapse.io/podlapse/reaper/archive/api"
)

func TestTheAlertmanagerCheck(t *testing.T) {
	fine := api.Alertmanager{URL: "http://a", Queued: 3, BehindSeconds: 2}
	down := api.Alertmanager{URL: "http://b", Fault: "connection refused"}
	slow := api.Alertmanager{URL: "http://c", Queued: 900, BehindSeconds: 120}
	for _, test := range []struct {
		alerting api.Alerting
		state    State
		message  string
	}{
		{api.Alerting{Open: 3, Alertmanagers: []api.Alertmanager{fine}}, OK, "3 firing"},
		{api.Alerting{Alertmanagers: []api.Alertmanager{down}}, Failed, "http://b fails: connection refused"},
		{api.Alerting{Alertmanagers: []api.Alertmanager{fine, down}}, Warning, "http://b fails"},
		{api.Alerting{Alertmanagers: []api.Alertmanager{slow}}, Warning, "900 alerts queued, and has been behind for 2m"},
		{api.Alerting{OverLimit: 4, Alertmanagers: []api.Alertmanager{fine}}, Warning, "4 failures got no alert"},
	} {
		check := judgeAlerting(&test.alerting)
		assert.Equal(t, test.state, check.State, check.Message)
		assert.Contains(t, check.Message, test.message)
	}
}

package policy

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

func TestRetention(t *testing.T) {
	const usual = "retention 30d, from the cluster default"
	for name, c := range map[string]struct{ cluster, namespace, succeeded, failed string }{
		"the archiver's own": {succeeded: usual, failed: usual},
		"the cluster's":      {cluster: "failed-retention=60d", succeeded: usual, failed: "failed-retention 60d, from the cluster default"},
		"a namespace's whole beats the cluster's part": {
			cluster: "failed-retention=60d", namespace: "retention=7d",
			succeeded: "retention 7d, from Namespace/ci", failed: "retention 7d, from Namespace/ci",
		},
		"the part beats the whole": {
			namespace: "retention=7d;failed-retention=never",
			succeeded: "retention 7d, from Namespace/ci", failed: "failed-retention never, from Namespace/ci",
		},
		"the limit cuts what is above it": {
			cluster: "max-retention=90d", namespace: "failed-retention=never",
			succeeded: usual, failed: "max-retention 90d, from the cluster default",
		},
		"the limit cuts the archiver's own": {
			namespace: "max-retention=7d", succeeded: "max-retention 7d, from Namespace/ci", failed: "max-retention 7d, from Namespace/ci",
		},
		"another setting's bad value is no fault": {namespace: "delay=soon", succeeded: usual, failed: usual},
	} {
		s := resolver(t, c.cluster).Retention(namespaceWith(c.namespace), stamp.After(30*24*time.Hour))
		assert.Equal(t, c.succeeded, s.SucceededFrom.Describe(s.Retention.Succeeded), name)
		assert.Equal(t, c.failed, s.FailedFrom.Describe(s.Retention.Failed), name)
		assert.Empty(t, s.Fault, name)
	}
}

func TestARetentionThatCannotBeRead(t *testing.T) {
	r := resolver(t, "retention=7d")
	for _, settings := range []string{"retention=a year", "retention=0", "failed-retention=365", "max-retention=-1d", "retension=365d"} {
		assert.NotEmpty(t, r.Retention(namespaceWith(settings), stamp.Never()).Fault, settings)
		assert.True(t, refuses(r.ValidateNamespace(namespaceWith(settings), nil, false)), settings)
	}
	asLabel := namespaceWith("")
	asLabel.Labels[stamp.KeyRetention.Annotation()] = "365d"
	assert.NotEmpty(t, r.Retention(asLabel, stamp.Never()).Fault)
}

func TestEditsOfARetention(t *testing.T) {
	const waits = `^warning: a shorter retention removes no copy until "podlapse archive erase --expired -n ci --confirm"$`
	for _, c := range []struct{ cluster, before, after, want string }{
		{before: "retention=7d", after: "retention=8d", want: "^$"},
		{after: "retention=7d", want: "^$"},
		{before: "retention=8d", after: "retention=7d", want: waits},
		{cluster: "retention=8d", after: "failed-retention=7d", want: waits},
		{cluster: "retention=7d", before: "retention=8d", want: waits},
		{cluster: "retention=8d", after: "max-retention=7d", want: waits},
		{after: "retention=6m", want: `^warning: .*"6m" is in minutes; for months, write days`},
		{cluster: "max-retention=7d", after: "retention=8d", want: `^error: .*"8d" is above max-retention 7d, from the cluster default`},
		{after: "max-retention=7d;failed-retention=never", want: `^error: .*"never" is above max-retention 7d, from Namespace/ci`},
		{cluster: "max-retention=7d", before: "retention=8d", after: "retention=8d;delay=48h", want: "^(warning: .*\n?)*$"},
	} {
		found := resolver(t, c.cluster).ValidateNamespace(namespaceWith(c.after), namespaceWith(c.before), false)
		assert.Regexp(t, c.want, lines(found), "%+v", c)
	}
	assert.ErrorContains(t, CheckDefaults(owners.Builtin(), annotations("retention=8d;max-retention=7d")), "is above max-retention 7d")
}

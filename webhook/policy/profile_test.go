package policy

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// install takes each profile as "name:key=value;key=value".
func install(t require.TestingT, defaults string, profiles ...string) *Resolver {
	r, err := tryInstall(t, defaults, profiles...)
	require.NoError(t, err)
	return r
}

func tryInstall(t require.TestingT, defaults string, profiles ...string) (*Resolver, error) {
	byName := Profiles{}
	for _, profile := range profiles {
		name, settings, _ := strings.Cut(profile, ":")
		byName[name] = annotations(settings)
	}
	return resolver(t, defaults).WithProfiles(byName)
}

func (r *Resolver) podIn(namespace string) *stamp.Stamp {
	return r.newPod(&metav1.ObjectMeta{}, jobWith(""), namespaceWith(namespace)).Stamp
}

func (r *Resolver) refreshed(prior *stamp.Stamp, namespace string) *stamp.Stamp {
	return r.Resolve(Request{
		Kind: owners.Pod, Object: &metav1.ObjectMeta{}, Chain: jobWith(""), Namespace: namespaceWith(namespace),
		Existing: true, Prior: prior, KeepLonger: true,
	}).Stamp
}

func TestParseProfiles(t *testing.T) {
	got, err := ParseProfiles([]string{
		"longLived:delay=1h", " LONGLIVED : Podlapse.io/Delay=2h", "longlived:selector=a=b,c in (d, e)", "empty:", "2024.q_1:owners=a:b",
	})
	require.NoError(t, err)
	assert.Equal(t, Profiles{
		"longLived": annotations("delay=2h;selector=a=b,c in (d, e)"), "empty": {}, "2024.q_1": annotations("owners=a:b"),
	}, got)

	for argument, want := range map[string]string{
		"ci":                          "is not NAME:KEY=VALUE",
		"delay=1h":                    "is not NAME:KEY=VALUE",
		"ci=delay:1h":                 "is not NAME:KEY=VALUE",
		"ci:delay":                    "is not NAME:KEY=VALUE",
		":delay=1h":                   `"" is not a name`,
		"my ci:delay=1h":              `"my ci" is not a name`,
		"a\x1b[31m:delay=1h":          `"a\x1b[31m" is not a name`,
		strings.Repeat("a", 64) + ":": "is not a name",
		"ci:hold=true":                "in the profile ci, podlapse.io/hold is not a setting",
	} {
		_, err := ParseProfiles([]string{argument})
		assert.ErrorContains(t, err, want, argument)
	}
}

func TestBadProfilesAreRefused(t *testing.T) {
	for _, c := range []struct{ cluster, profile, want string }{
		{profile: "delay=5", want: `in the profile ci, podlapse.io/delay: "5" has no unit`},
		{profile: "dealy=5m", want: "did you mean podlapse.io/delay?"},
		{profile: "profile=other", want: "works on a namespace only"},
		{profile: "locked=profile", want: "needs no lock"},
		{cluster: "max-delay=1h", profile: "min-delay=2h", want: "from the profile ci, is above podlapse.io/max-delay=1h, from the cluster"},
		{cluster: "max-retention=7d", profile: "retention=8d", want: "is above max-retention 7d, from the cluster default"},
	} {
		_, err := tryInstall(t, c.cluster, "good:delay=1h", "ci:"+c.profile)
		assert.ErrorContains(t, err, c.want, "%+v", c)
	}
	assert.ErrorContains(t, CheckDefaults(owners.Builtin(), annotations("profile=ci")), "works on a namespace only")
}

func TestAProfileIsALevelBetweenTheNamespaceAndTheCluster(t *testing.T) {
	for name, c := range map[string]struct{ job, namespace, profile, cluster, want string }{
		"it beats the cluster":           {profile: "delay=2h", cluster: "failed-delay=1h", want: "2h, the profile ci"},
		"the namespace beats it":         {namespace: "delay=3h", profile: "failed-delay=2h", want: "3h, Namespace/ci"},
		"its part beats its whole":       {profile: "delay=1h;failed-delay=2h", want: "2h, the profile ci"},
		"it leaves the rest":             {profile: "succeeded-delay=2h", cluster: "delay=1h", want: "1h, the cluster default"},
		"a workload beats it":            {job: "delay=4h", profile: "failed-delay=2h", want: "4h, Job/report"},
		"its lock binds a workload":      {job: "delay=4h", profile: "delay=2h;locked=delay", want: "2h, the profile ci"},
		"its lock binds no namespace":    {namespace: "delay=3h", profile: "delay=2h;locked=*", want: "3h, Namespace/ci"},
		"the cluster's lock is not its":  {profile: "delay=2h", cluster: "locked=*", want: "2h, the profile ci"},
		"it replaces the cluster's lock": {job: "delay=4h", profile: "locked=none", cluster: "locked=*", want: "4h, Job/report"},
		"the name's spelling is free":    {namespace: "profile= CI\n", profile: "delay=2h", want: "2h, the profile ci"},
	} {
		r := install(t, c.cluster, "ci:"+c.profile, "other:delay=never")
		resolution := r.newPod(&metav1.ObjectMeta{}, jobWith(c.job), namespaceWith("profile=ci;"+c.namespace))
		got := settingOf(resolution, stamp.KeyFailedDelay)
		assert.Equal(t, c.want, fmt.Sprint(got.Value, ", ", got.Source), name)
		assert.Equal(t, got.Source, resolution.Stamp.From.Of(stamp.KeyFailedDelay), name)
		assert.Empty(t, resolution.Stamp.Invalid, name)
	}
}

func TestAProfileReachesRunsJobsAndCopies(t *testing.T) {
	r := install(t, "failed-retention=60d", "ci:run-delay=3d;job-ttl=1m;min-delay=1h;max-delay=9h;retention=90d")
	namespace := namespaceWith("profile=ci")
	run := r.Resolve(Request{Namespace: namespace}.about(owners.Job)).Stamp
	assert.Equal(t, "72h", run.Value(stamp.KeyRunFailedDelay))
	assert.Equal(t, stamp.ProfileSource("ci"), run.From.Of(stamp.KeyRunFailedDelay))
	ttl, _ := r.JobTTL(&metav1.ObjectMeta{}, jobWith(""), namespace)
	assert.Equal(t, time.Hour, ttl)
	assert.Equal(t, stamp.After(9*time.Hour), r.MaxDelay(namespace))
	kept := r.Retention(namespace, stamp.Never())
	assert.Equal(t, "retention 90d, from the profile ci", kept.FailedFrom.Describe(kept.Retention.Failed))
}

func TestAnUnknownProfileRemovesNothing(t *testing.T) {
	r := install(t, "delay=0;max-delay=1h;job-ttl=1m;run-delay=0;archive=finished", "ci:delay=1m", "audited:")
	asLabel := namespaceWith("")
	asLabel.Labels[stamp.ProfileAnnotation] = "ci"
	for want, namespace := range map[string]*metav1.ObjectMeta{
		`"audted" is not a known profile; did you mean audited?`:            namespaceWith("profile=audted"),
		`"production" is not a known profile; the profiles are audited, ci`: namespaceWith("profile=production;min-delay=0;max-delay=2h"),
		`" " names no profile`:                         namespaceWith("profile= "),
		"podlapse.io/profile has no effect as a label": asLabel,
	} {
		for _, kind := range []stamp.Kind{owners.Pod, owners.Job} {
			request := Request{Namespace: namespace}.about(kind)
			fresh := r.Resolve(request).Stamp
			request.Prior = r.Resolve(Request{Namespace: namespaceWith("")}.about(kind)).Stamp
			request.KeepLonger = true
			for _, s := range []*stamp.Stamp{fresh, r.Resolve(request).Stamp} {
				assert.Contains(t, s.Invalid, want)
				assert.True(t, s.Owner.Eligible, "the verdict is to name the profile")
				assert.False(t, s.MaxDelay.IsFinite(), want)
				assert.Equal(t, stamp.ArchiveFinished, s.Archive, "whatever else removes the pod must not take its log")
			}
		}
		_, hasTTL := r.JobTTL(&metav1.ObjectMeta{}, jobWith(""), namespace)
		assert.False(t, hasTTL, want)
		assert.Contains(t, r.Retention(namespace, stamp.Never()).Fault, want)
		assert.Contains(t, lines(r.ValidateNamespace(namespace, nil, false)), want)
	}
}

func TestAnUnknownProfileCutsNoHoldOnACopy(t *testing.T) {
	r := install(t, "max-retention=30d", "audited:max-retention=never")
	assert.Zero(t, r.Retention(namespaceWith("profile=audted"), stamp.Never()).Max)
	assert.Equal(t, stamp.After(time.Hour), r.Retention(namespaceWith("profile=audted;max-retention=1h"), stamp.Never()).Max)
}

func TestWhatIsSaidOfAProfilesName(t *testing.T) {
	many := install(t, "", "a:", "b:", "c:", "d:", "e:", "f:", "g:")
	for _, c := range []struct {
		r                   *Resolver
		before, after, want string
	}{
		{r: many, after: "profile=production", want: "^error: .*the profiles are a, b, c, d, e and 2 more$"},
		{r: install(t, ""), after: "profile=ci", want: "^error: .*there are none"},
		{r: resolver(t, ""), after: "profile=ci", want: "^warning: .*pass --profile"},
		{r: many, after: "profil=a", want: `^error: .*did you mean podlapse.io/profile\?`},
		{r: many, before: "profile=removed", after: "profile=removed;delay=1w", want: "^warning: [^\n]*is not a known profile"},
		{r: install(t, "", "long:delay=1w"), after: "profile=long", want: "^$"},
		{r: install(t, "", "long:delay=1w"), before: "profile=long", want: "^warning: .*podlapse restamp -n ci"},
		{r: install(t, "", "a:retention=9d", "b:retention=8d"), before: "profile=a", after: "profile=b", want: "^warning: a shorter retention"},
		{r: install(t, "", "a:max-delay=1h"), after: "profile=a;min-delay=2h", want: "^error: .*max-delay=1h, from the profile a"},
	} {
		assert.Regexp(t, c.want, lines(c.r.ValidateNamespace(namespaceWith(c.after), namespaceWith(c.before), false)), c.after)
	}
}

func TestOnlyANamespaceTakesAProfile(t *testing.T) {
	r := install(t, "", "ci:delay=0")
	const want = "podlapse.io/profile works on a namespace only"
	pod := &metav1.ObjectMeta{Annotations: annotations("profile=ci")}
	assert.Contains(t, r.newPod(pod, nil, namespaceWith("")).Stamp.Invalid, want)
	assert.Contains(t, r.newPod(&metav1.ObjectMeta{}, jobWith("profile=ci"), namespaceWith("")).Stamp.Invalid, want)
	assert.Contains(t, lines(r.ValidatePod(pod, nil, namespaceWith(""))), "error: "+want)
	assert.NotEmpty(t, r.newPod(&metav1.ObjectMeta{Labels: pod.Annotations}, nil, namespaceWith("")).Stamp.Invalid)
}

func TestAProfileThatComesBackLeavesNoTrace(t *testing.T) {
	with := install(t, "delay=1w;owners=none", "ci:delay=1h;owners=Job;keep-failed=2")
	prior := with.podIn("profile=ci")
	kept := install(t, "delay=1w;owners=none").refreshed(prior, "profile=ci")
	assert.Equal(t, stamp.ReapNever, kept.Reap())
	assert.Equal(t, prior, with.refreshed(kept, "profile=ci"))
}

// someSettings draws settings that are valid in any combination.
func someSettings(t *rapid.T, label string) string {
	choices := strings.Fields(`delay=1m delay=2d succeeded-delay=0 failed-delay=1w failed-delay=never keep-failed=2 max-finished=3
		max-finished=none strategy=OnPodSuccess strategy=OnOwnerCompletion strategy=Never selector=a=b selector=c group-by=a group-by=b
		archive=failed archive=never archive-timeout=1h archive-timeout=2h owners=-Job owners=* min-delay=1m min-delay=2m max-delay=3d
		max-delay=never locked=delay wait-for-owner=false max-lifetime=1h force=true`)
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(choices), 0, 3).Draw(t, label), ";")
}

// unsourced leaves out what tells a profile from a namespace.
func unsourced(s *stamp.Stamp) stamp.Stamp {
	bare := *s
	bare.From = stamp.Sources{}
	bare.NamespaceSettings = ""
	return bare
}

func TestAnyEditOfAProfileDoesAsThatOfTheNamespace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cluster, before, after := someSettings(t, "cluster"), someSettings(t, "before"), someSettings(t, "after")
		r := install(t, cluster, "a:"+before, "b:"+after)
		prior := r.podIn("profile=a")
		require.Equal(t, unsourced(r.podIn(before)), unsourced(prior))
		want := unsourced(r.refreshed(r.podIn(before), after))
		require.Equal(t, want, unsourced(r.refreshed(prior, "profile=b")), "moved")
		require.Equal(t, want, unsourced(r.refreshed(prior, after)), "left")
		require.Equal(t, want, unsourced(install(t, cluster, "a:"+after).refreshed(prior, "profile=a")), "edited")
	})
}

func TestWhichNewProfilesOnlyANewReplicaCanApply(t *testing.T) {
	old := install(t, "delay=1h", "ci:failed-delay=2h")
	for _, c := range []struct {
		newer *Resolver
		want  bool
	}{
		{install(t, "delay=1h", "CI:failed-delay=120m;retention=1d"), false},
		{install(t, "delay=1h", "ci:failed-delay=1m"), false},
		{install(t, "delay=1h", "ci:failed-delay=2h", "added:delay=1w"), false},
		{install(t, "delay=1h", "ci:failed-delay=3h"), true},
		{install(t, "delay=1h", "ci:failed-delay=2h;run-keep-failed=1"), true},
		{install(t, "delay=1h", "ci:failed-delay=2h;owners=-Job"), true},
		{install(t, "delay=1h"), true},
	} {
		assert.Equal(t, c.want, old.MayKeepLessThan(c.newer), c.newer.profiles.levels)
	}
}

func TestAnOldReplicaThatGoesOnRemovesNothingThatTheNewOneKeeps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cluster, profile := someSettings(t, "cluster"), someSettings(t, "profile")
		old := install(t, cluster, "ci:"+profile)
		newer := install(t, cluster, "ci:"+profile+";"+someSettings(t, "edit"))
		if old.MayKeepLessThan(newer) {
			return
		}
		namespace := "profile=ci;" + someSettings(t, "namespace")
		require.Empty(t, old.refreshed(newer.podIn(namespace), namespace).Shorter)
	})
}

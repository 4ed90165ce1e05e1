package match

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"
)

// nowhere is the want of a request that must not reach the webhook.
const nowhere = ""

// Every want lists all the paths that a request reaches, in order.
var creates = map[string]struct {
	object []string
	want   string
}{
	"a pod in an opted-in namespace":              {object: pod("opted-in"), want: "/stamp"},
	"a pod in a dry-run namespace":                {object: pod("dry-run"), want: "/stamp"},
	"a pod with settings":                         {object: pod("opted-in", delay, held), want: "/stamp"},
	"a pod in an unlabelled namespace":            {object: pod("default", delay), want: nowhere},
	"a pod in an opted-out namespace":             {object: pod("opted-out"), want: nowhere},
	"a pod in kube-system":                        {object: pod("kube-system"), want: nowhere},
	"a pod in the install's namespace":            {object: pod("podlapse-system"), want: nowhere},
	"a copied pod in an opted-in namespace":       {object: pod("opted-in", labelled), want: "/stamp"},
	"a copied pod in a dry-run namespace":         {object: pod("dry-run", labelled), want: "/stamp"},
	"a copied pod under an upper-case opt-in":     {object: pod("upper-case", labelled), want: "/stamp"},
	"a copied pod under an unusual spelling":      {object: pod("odd-case", labelled), want: "/stamp /unstamp"},
	"a copied pod in an unlabelled namespace":     {object: pod("default", labelled), want: "/unstamp"},
	"a copied pod in an opted-out namespace":      {object: pod("opted-out", labelled), want: "/unstamp"},
	"a copied pod in an opted-in kube-system":     {object: pod("kube-system", labelled), want: "/unstamp"},
	"a copied pod in the install's own namespace": {object: pod("podlapse-system", labelled), want: "/unstamp"},

	"a Job with no TTL":                {object: job("opted-in"), want: "/job-ttl"},
	"a Job with a TTL of zero":         {object: job("opted-in", at("spec.ttlSecondsAfterFinished", "0")), want: nowhere},
	"a Job in an unlabelled namespace": {object: job("default"), want: nowhere},
	"a Job in kube-system":             {object: job("kube-system", delay), want: nowhere},
	"a Job with a setting":             {object: job("opted-in", delay), want: "/job-ttl /validate"},
	"a Volcano Job with a setting":     {object: object("batch.volcano.sh/v1alpha1", "Job", "opted-in", delay), want: "/validate"},

	"a plain namespace":           {object: namespace(), want: nowhere},
	"a namespace with other keys": {object: namespace(otherKeys), want: nowhere},
	"a namespace with a setting":  {object: namespace(badKey), want: "/validate"},
	"a namespace with our label":  {object: namespace(`{metadata: {labels: {podlapse.io/enabled: "true"}}}`), want: "/validate"},

	"a workload with other keys":          {object: deployment("opted-in", otherKeys, at("spec.template", otherKeys)), want: nowhere},
	"a workload with a setting":           {object: deployment("default", delay), want: "/validate"},
	"a workload in an excluded namespace": {object: deployment("podlapse-system", delay), want: nowhere},
	"a kind that is not in the table":     {object: object("example.com/v1", "Widget", "opted-in", delay), want: nowhere},
	"a template with a setting":           {object: deployment("default", at("spec.template", delay)), want: "/validate"},
	"a template with our label":           {object: deployment("default", at("spec.template", labelled)), want: "/validate"},
	"a plain CronJob":                     {object: cronJob(), want: nowhere},
	"a Job template with a setting":       {object: cronJob(at("spec.jobTemplate", delay)), want: "/validate"},
	"a Job template's pod with a setting": {object: cronJob(at("spec.jobTemplate.spec.template", delay)), want: "/validate"},
	"podMetadata with a setting":          {object: workflow(at("spec.podMetadata.annotations", "{podlapse.io/delay: 1h}")), want: "/validate"},
	"workflowMetadata with a setting":     {object: workflow(at("spec.workflowMetadata.annotations", "{podlapse.io/delay: 1h}")), want: "/validate"},
	"a Spark driver with a setting":       {object: workflow(at("spec.driver.annotations", "{podlapse.io/delay: 1h}")), want: "/validate"},
	"a Spark executor with a setting":     {object: workflow(at("spec.executor.labels", "{podlapse.io/delay: 1h}")), want: "/validate"},
	"a plain ReplicationController":       {object: replicationController(), want: nowhere},
	"a ReplicationController's template":  {object: replicationController(at("spec.template", delay)), want: "/validate"},

	"matchExpressions on our label":   {object: deployment("default", at("spec.selector", lacksOurLabel)), want: "/validate"},
	"matchExpressions on another":     {object: deployment("default", at("spec.selector.matchExpressions", "[{key: app, operator: Exists}]")), want: nowhere},
	"matchLabels on our label":        {object: workflow(at("spec.selector.matchLabels", ourLabel)), want: "/validate"},
	"a plain selector on our label":   {object: workflow(at("spec.selector", ourLabel)), want: "/validate"},
	"a Job template's selector on it": {object: workflow(at("spec.jobTemplate.spec.selector", lacksOurLabel)), want: "/validate"},

	"no spec":                              {object: workflow(), want: nowhere},
	"odd shapes alone":                     {object: workflow(oddShapes), want: nowhere},
	"a bad key beside odd shapes":          {object: workflow(oddShapes, badKey), want: "/validate"},
	"a bad key beside a spec of a list":    {object: workflow("{spec: [a]}", badKey), want: "/validate"},
	"a bad key beside labels of a list":    {object: workflow(at("spec.template.metadata.labels", "[a]"), at("spec.template", badKey)), want: "/validate"},
	"our label among odd matchExpressions": {object: workflow(at("spec.selector", "{matchLabels: [a], matchExpressions: [a, [b], {key: 1}, {key: podlapse.io/reap}]}")), want: "/validate"},
}

const (
	ourLabel      = `{podlapse.io/reap: never}`
	lacksOurLabel = `{matchExpressions: [{key: podlapse.io/reap, operator: DoesNotExist}]}`
	oddShapes     = `{spec: {template: a, jobTemplate: [b], podMetadata: {labels: [c], annotations: 1}, selector: "app=web"}}`
	failed        = `{status: {phase: Failed}}`
)

var updates = map[string]struct {
	object             []string
	subresource, patch string
	want               string
}{
	"a pod gains a setting":                {object: pod("opted-in", labelled), subresource: "", patch: delay, want: "/restamp"},
	"a pod changes a setting":              {object: pod("opted-in", labelled, delay), subresource: "", patch: longerDelay, want: "/restamp"},
	"a pod loses a setting":                {object: pod("opted-in", labelled, delay), subresource: "", patch: noDelay, want: "/restamp"},
	"a pod loses our label":                {object: pod("opted-in", labelled), subresource: "", patch: at("metadata.labels", "null"), want: "/restamp"},
	"a pod in any namespace asks afresh":   {object: pod("kube-system"), subresource: "", patch: at("metadata.labels", "{podlapse.io/reap: refresh}"), want: "/restamp"},
	"a status write changes a setting":     {object: pod("opted-in", labelled), subresource: "status", patch: delay, want: "/restamp"},
	"an unlabelled pod gains a setting":    {object: pod("opted-in"), subresource: "", patch: delay, want: nowhere},
	"a pod gains other keys":               {object: pod("opted-in", labelled, delay, held), subresource: "", patch: otherKeys, want: nowhere},
	"a pod loses its finalizer":            {object: pod("opted-in", labelled, delay, held, finalizer), subresource: "", patch: noFinalizers, want: nowhere},
	"a kubelet writes status":              {object: pod("opted-in", labelled, delay), subresource: "status", patch: failed, want: nowhere},
	"a running held pod is untracked":      {object: pod("opted-in", labelled, held, tracked), patch: noFinalizers, want: nowhere},
	"a pod is held":                        {object: pod("opted-in", labelled), subresource: "", patch: held, want: "/validate"},
	"a pod is released":                    {object: pod("opted-in", labelled, held), subresource: "", patch: released, want: "/validate"},
	"an unlabelled pod is held":            {object: pod("default"), subresource: "", patch: held, want: "/validate"},
	"a pod with no keys loses a finalizer": {object: pod("default", finalizer), subresource: "", patch: noFinalizers, want: nowhere},

	"a namespace gains a setting":   {object: namespace(), subresource: "", patch: delay, want: "/validate"},
	"a namespace changes a setting": {object: namespace(delay), subresource: "", patch: longerDelay, want: "/validate"},
	"a namespace loses a setting":   {object: namespace(delay), subresource: "", patch: noDelay, want: "/validate"},
	"a namespace loses our label":   {object: namespace(at("metadata.labels", `{podlapse.io/enabled: "true"}`)), subresource: "", patch: at("metadata.labels", "null"), want: "/validate"},
	"a namespace gains other keys":  {object: namespace(badKey), subresource: "", patch: otherKeys, want: nowhere},

	"a workload changes a setting":        {object: deployment("default", delay), subresource: "", patch: longerDelay, want: "/validate"},
	"a workload loses a setting":          {object: deployment("default", delay), subresource: "", patch: noDelay, want: "/validate"},
	"a template changes a setting":        {object: deployment("default", at("spec.template", delay)), subresource: "", patch: at("spec.template", longerDelay), want: "/validate"},
	"a workload gains other keys":         {object: deployment("default", badKey), subresource: "", patch: otherKeys, want: nowhere},
	"a workload is scaled":                {object: deployment("default", badKey, at("spec.selector", lacksOurLabel)), subresource: "", patch: at("spec.replicas", "3"), want: nowhere},
	"a workload is scaled by subresource": {object: deployment("default", badKey), subresource: "scale", patch: at("spec.replicas", "3"), want: nowhere},
	"a workload's status is written":      {object: deployment("default", badKey), subresource: "status", patch: at("status.replicas", "1"), want: nowhere},
	"a status with no subresource":        {object: workflow(badKey), subresource: "", patch: failed, want: nowhere},
	"a workload loses its finalizer":      {object: job("opted-in", badKey, finalizer), subresource: "", patch: noFinalizers, want: nowhere},
	"a selector gains our label":          {object: workflow(), subresource: "", patch: at("spec.selector", ourLabel), want: "/validate"},
	"a selector changes another label":    {object: workflow(at("spec.selector", ourLabel)), subresource: "", patch: at("spec.selector.app", "web"), want: nowhere},
	"a string becomes a template":         {object: workflow(oddShapes), subresource: "", patch: at("spec.template", badKey), want: "/validate"},
	"a list becomes a Job template":       {object: workflow(oddShapes), subresource: "", patch: at("spec.jobTemplate", badKey), want: "/validate"},
	"odd shapes gain a bad key":           {object: workflow(oddShapes), subresource: "", patch: badKey, want: "/validate"},
}

var finishedUpdates = map[string]struct {
	object      []string
	patch, want string
}{
	"a Job counts a held pod":            {object: pod("opted-in", held, tracked), patch: noFinalizers, want: "/hold"},
	"a held Job counts its pod":          {object: pod("opted-in", runIsHeld, tracked), patch: noFinalizers, want: "/hold"},
	"a Job counts any other pod":         {object: pod("opted-in", labelled, tracked), patch: noFinalizers, want: nowhere},
	"a Job counts a held pod elsewhere":  {object: pod("default", held, tracked), patch: noFinalizers, want: nowhere},
	"a held pod loses another finalizer": {object: pod("opted-in", held, finalizer), patch: noFinalizers, want: nowhere},
	"a held pod gains other keys":        {object: pod("opted-in", held, tracked), patch: otherKeys, want: nowhere},
	"a pod is held":                      {object: pod("opted-in", labelled), patch: held, want: "/hold /validate"},
	"a pod is released":                  {object: pod("opted-in", labelled, held), patch: released, want: "/validate"},
}

func TestWhatReachesTheWebhook(t *testing.T) {
	c := startCluster(t)

	for name, test := range creates {
		t.Run("create/"+name, func(t *testing.T) {
			c.calls.take()
			c.create(t, test.object)
			assert.Equal(t, test.want, c.calls.take())
		})
	}
	for name, test := range updates {
		t.Run("update/"+name, func(t *testing.T) {
			created := c.create(t, test.object)
			c.calls.take()
			require.NoError(t, c.patch(t, created, test.subresource, test.patch))
			assert.Equal(t, test.want, c.calls.take())
		})
	}
	for name, test := range finishedUpdates {
		t.Run("finished/"+name, func(t *testing.T) {
			created := c.create(t, test.object)
			require.NoError(t, c.patch(t, created, "status", failed))
			c.calls.take()
			require.NoError(t, c.patch(t, created, "", test.patch))
			assert.Equal(t, test.want, c.calls.take())
		})
	}
	t.Run("a terminating pod is not restamped", func(t *testing.T) {
		created := c.create(t, pod("opted-in", labelled, finalizer))
		c.calls.take()
		require.NoError(t, c.clientFor(created).Delete(t.Context(), created.GetName(), metav1.DeleteOptions{}))
		require.NoError(t, c.patch(t, created, "", delay))
		assert.Equal(t, nowhere, c.calls.take())
	})

	c.webhook.Close()
	t.Run("with the webhook down only a restamp is refused", func(t *testing.T) {
		for _, test := range creates {
			c.create(t, test.object)
		}
		for name, test := range updates {
			err := c.patch(t, c.create(t, test.object), test.subresource, test.patch)
			if test.want == "/restamp" && test.subresource == "" {
				assert.ErrorContains(t, err, `failed calling webhook "restamp.podlapse.io"`, name)
			} else {
				assert.NoError(t, err, name)
			}
		}
	})
}

func (c *cluster) create(t *testing.T, layers []string) *unstructured.Unstructured {
	t.Helper()
	object := decode(t, layers)
	created, err := c.clientFor(object).Create(t.Context(), object, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
	require.NoError(t, err)
	return created
}

func (c *cluster) patch(t *testing.T, object *unstructured.Unstructured, subresource, patch string) error {
	t.Helper()
	body, err := yaml.YAMLToJSON([]byte(patch))
	require.NoError(t, err)
	c.awaitCache(t, object)
	_, err = c.clientFor(object).Patch(t.Context(), object.GetName(), types.MergePatchType, body, metav1.PatchOptions{}, strings.Fields(subresource)...)
	return err
}

// awaitCache keeps the API server from trying a patch on an older object first, which would call the webhooks twice.
func (c *cluster) awaitCache(t *testing.T, object *unstructured.Unstructured) {
	t.Helper()
	latest, err := c.clientFor(object).Get(t.Context(), object.GetName(), metav1.GetOptions{})
	require.NoError(t, err)
	_, err = c.clientFor(object).Get(t.Context(), object.GetName(), metav1.GetOptions{ResourceVersion: latest.GetResourceVersion()})
	require.NoError(t, err)
}

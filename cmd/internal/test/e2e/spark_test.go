package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/controlplane"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
)

// finishedDriver has succeeded, with one executor that failed.
func finishedDriver(s *harness.Space, executorSettings ...string) (driver, executor *corev1.Pod) {
	driver = s.Run(s.Create(harness.SparkDriver(s.Name, "driver")))
	executor = s.Fail(s.Create(harness.OwnedBy(driver, harness.Pod(s.Name, "executor", executorSettings...))))
	return s.Succeed(driver), executor
}

func TestADriverWaitsForItsExecutors(t *testing.T) {
	t.Parallel()

	t.Run("until their own delay has passed", func(t *testing.T) {
		t.Parallel()
		s := shared.Space(t, "true", "succeeded-delay=0")
		driver, executor := finishedDriver(s)
		s.Stay(driver, executor)
		assert.Regexp(t, `driver +Succeeded +wait +- +pod executor is still under it`, shared.Podlapse("plan", "-n", s.Name).Stdout)

		s.Must(s.Annotate(executor, "failed-delay=0"))
		s.AwaitGone(executor)
		s.AwaitGone(driver)
	})

	t.Run("also for one that the reaper does not watch", func(t *testing.T) {
		t.Parallel()
		s := shared.Space(t, "true", "delay=0")
		driver, executor := finishedDriver(s, "strategy=Never")
		s.Stay(driver, executor)

		assert.NoError(t, s.Pods.Delete(t.Context(), executor.Name, metav1.DeleteOptions{}))
		s.AwaitGone(driver)
	})

	t.Run("but not past max-delay", func(t *testing.T) {
		t.Parallel()
		s := shared.Space(t, "true", "delay=0", "max-delay=3s")
		driver := s.Run(s.Create(harness.SparkDriver(s.Name, "driver")))
		s.Run(s.Create(harness.OwnedBy(driver, harness.Pod(s.Name, "executor"))))
		driver = s.Succeed(driver)
		assert.GreaterOrEqual(t, s.AwaitGone(driver).Sub(harness.FinishedAt(driver)).Seconds(), 3.0)
	})

	t.Run("and a dry run says the same", func(t *testing.T) {
		t.Parallel()
		s := shared.Space(t, "dry-run", "succeeded-delay=0")
		driver, executor := finishedDriver(s)
		s.Stay()
		assert.Empty(t, linesOn(t, shared.Reaper, driver))

		assert.NoError(t, s.Pods.Delete(t.Context(), executor.Name, metav1.DeleteOptions{}))
		assert.Equal(t, "dry run: would delete pod", lineOn(t, shared.Reaper, driver).Msg)
	})
}

func TestAPodOfYourOwnSortWaitsForItsPodsByOneList(t *testing.T) {
	t.Parallel()
	cluster := harness.OwnCluster(t, controlplane.Options{})
	rules := filepath.Join(t.TempDir(), "rules.yaml")
	require.NoError(t, os.WriteFile(rules, []byte("v: 1\npodOwners: [{name: farm, selector: role=farmer}]"), 0o600))
	ofReaper := harness.Interpose(t, &cluster.ReaperConfig)
	started(t)(cluster.StartWebhook(t.Context()))
	started(t)(cluster.StartReaper(t.Context(), "--owner-rules", rules))
	s := cluster.Space(t, "true", "succeeded-delay=0")
	job := harness.UnmanagedJob(s.Name, "unrelated")
	s.Apply(job)
	s.Create(harness.OwnedBy(job, harness.Pod(s.Name, "unrelated")))
	farmer := harness.Pod(s.Name, "farmer")
	farmer.Labels = map[string]string{"role": "farmer"}
	farmer = s.Create(farmer)
	hand := s.Fail(s.Create(harness.OwnedBy(farmer, harness.Pod(s.Name, "hand"))))
	s.Stay(s.Succeed(farmer))

	s.Must(s.Annotate(hand, "failed-delay=0"))
	s.AwaitGone(farmer)
	for _, request := range ofReaper.Requests() {
		assert.NotContains(t, request.Path, "/jobs", "the other pods' owners are of no interest")
	}
}

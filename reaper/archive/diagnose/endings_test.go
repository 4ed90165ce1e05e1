package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/reaper/archive"
)

// ended is a pod that nothing deleted.
func ended(exitCode int32, reason, message string, events ...archive.Event) Pod {
	pod := stopped(exitCode)
	pod.Interrupted = false
	pod.DeletionTimestamp = nil
	pod.Events = events
	pod.Status.ContainerStatuses[0].State.Terminated.Reason = reason
	pod.Status.ContainerStatuses[0].State.Terminated.Message = message
	if exitCode == 0 {
		pod.Status.Phase = corev1.PodSucceeded
	}
	return pod
}

func waitingFor(reason, message string, events ...archive.Event) Pod {
	pod := ended(1, "", "", events...)
	pod.Spec.Containers[0].Image = "registry.example/task:1"
	pod.Status.Phase = corev1.PodPending
	pod.Status.ContainerStatuses[0].State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
	return pod
}

func event(reason, message string) archive.Event {
	return archive.Event{Reason: reason, Message: message, FirstAt: noon, LastAt: noon}
}

func TestAPullsCauseKeepsItsReason(t *testing.T) {
	const (
		unpack  = `failed to pull and unpack image "registry.example/task:1": `
		resolve = unpack + `failed to resolve reference "registry.example/task:1": `
		pull    = `image "registry.example/task:1" could not be pulled: `
		backOff = `Back-off pulling image "registry.example/task:1"`
		limit   = "429 Too Many Requests - Server message: toomanyrequests: Pull rate limit reached. See: https://registry.example/plans"
	)
	// The runtime's words before the reason are the key.
	for chain, want := range map[string]string{
		unpack + "failed to copy: httpReadSeeker: failed open: unexpected status code https://registry.example/v2/task/1: ": limit,

		"rpc error: code = NotFound desc = " + unpack:                                        "no match for platform in manifest: not found",
		"rpc error: code = NotFound desc = " + resolve + "registry.example/task:1: ":         "not found",
		backOff + ": ErrImagePull: " + resolve + "failed to authorize: unexpected status: ":  "401 Unauthorized",
		resolve + `failed to do request: Head "https://registry.example/v2/": `:              "dial tcp: no such host",
		"initializing source docker://task:1: reading manifest 1 in registry.example/task: ": "manifest unknown",

		"rpc error: code = Unknown desc = ":                                     "context deadline exceeded",
		"rpc error: code = Unknown desc = Error response from daemon: ":         "pull access denied for task",
		"rpc error: code = Unknown desc = error pinging docker registry a: ":    "x509: certificate has expired",
		"error pulling image configuration: download failed after attempts=6: ": "unexpected EOF",
		unpack + "failed to extract layer sha256:1f: ":                          "write /var/lib/a: no space left on device",
		resolve + "unexpected status from HEAD request to https://a/v2/1: ":     "503 Service Unavailable",
		unpack: "failed to find a snapshotter: overlay/2",
		resolve + `failed to do request: Get "https://a/blob?signature=` + strings.Repeat("f", 2000) + `": `: "dial tcp: i/o timeout",
	} {
		assert.Equal(t, pull+want, OfPod(waitingFor("ErrImagePull", chain+want)).Text)
	}
	const twice = "unable to pull image or OCI artifact: pull image err: initializing source docker://task:1: manifest unknown; " +
		"artifact err: get manifest: build image source: manifest unknown"
	assert.Equal(t, pull+"manifest unknown", OfPod(waitingFor("ErrImagePull", twice)).Text)
	pod := waitingFor("ImagePullBackOff", backOff, event("Failed", `Failed to pull image "registry.example/task:1": no such tag`))
	assert.Equal(t, pull+"no such tag", OfPod(pod).Text)
}

func TestATerminationMessagesCauseIsItsError(t *testing.T) {
	for message, want := range map[string]string{
		"Exception in thread \"main\" a.Bad: no schema\n\tat a.Main.main(Main.java:9)\n" +
			"Caused by: a.Refused\n\tat a.Db.open(Db.java:4)\n\t... 12 more\n": ": Caused by: a.Refused",
		"Traceback (most recent call last):\n  File \"a.py\", line 1\n    f()\nKeyError: 'x'\n":           ": KeyError: 'x'",
		"panic: no map\n\ngoroutine 1 [running]:\nmain.main()\n\t/a.go:5 +0x1d\n":                         ": panic: no map",
		"Error: no file\n    at f (a.js:1:1)\n    at g (a.js:2:1) {\n  errno: -2\n}\n\nNode.js v22.1.0\n": ": Error: no file",
		"a.Slow: again\n\tat a.B.c(B.java:1)\nfatal: gave up\n":                                           ": fatal: gave up",
		"\tat a.B.c(B.java:1)\n\t... 12 more\n":                                                           "",
		"\r 10%\r 90%\r\x1b[31mError\x1b[0m: no room\r\n":                                                 ": Error: no room",
		`[{"key":"StartedAt"}]`: "",

		"{\"msg\":\"starting\"}\npanic: no map\n": ": panic: no map",

		"main.work()\n\t/a.go:5 +0x1d\nexit status 2\n": "",

		"thread 'main' panicked at a.rs:2:5:\nno key\nnote: run with `RUST_BACKTRACE=1`\n": ": thread 'main' panicked at a.rs:2:5: no key",

		"a.rb:2:in 'f': no key (KeyError)\n\tfrom a.rb:5:in '<main>'\n": ": a.rb:2:in 'f': no key (KeyError)",

		"Error: Cannot find module 'x'\nRequire stack:\n- /a.js\n    at f (a.js:1:1)\n": ": Error: Cannot find module 'x'",

		"Error: refused\n    at f (a.js:1:1) {\n" + strings.Repeat("  a: 1,\n", 9) + "}\n\nNode.js v22.1.0\n": ": Error: refused",

		"a.SQLException: no table\n  Position: 15\n\tat a.B.c(B.java:1)\n": ": a.SQLException: no table",

		"Uncaught Error: no key\nStack trace:\n#0 {main}\n  thrown in /a.php on line 3\n": ": Uncaught Error: no key",

		"Unhandled exception. A.HttpException: no reply\n ---> A.SocketException: refused\n   at A.B()\n" +
			"   --- End of inner exception stack trace ---\n   at A.C()\n--- End of stack trace from previous location ---\n" +
			"   at A.Main()\n": ": A.SocketException: refused",
		"  File \"a.py\", line 1\n    f()\na.OperationalError: refused\n\tIs the server running?\n\n" +
			"(Background on this error at: https://a.example)\n": ": a.OperationalError: refused",
		"  File \"a.py\", line 1\n    f()\na.Timeout: no reply\nwithin 5s\n": ": a.Timeout: no reply",
	} {
		assert.Equal(t, "container main exited with 1"+want, OfPod(ended(1, "Error", message)).Text)
	}
}

func TestWhatEndedAContainer(t *testing.T) {
	mount := `MountVolume.SetUp failed for volume "conf" : `
	service := ended(0, "Completed", "")
	service.Spec.RestartPolicy = corev1.RestartPolicyAlways
	for want, pod := range map[string]Pod{
		"after its liveness probe failed$":         ended(137, "Error", "", event("Killing", "Container main failed liveness probe")),
		"after its startup probe failed$":          ended(143, "Error", "", event("Killing", "Container main failed startup probe")),
		"after its postStart hook failed$":         ended(137, "Error", "", event("FailedPostStartHook", "PostStartHook failed")),
		"^container main exited with 137$":         ended(137, "Error", "", event("Killing", "Container proxy failed liveness probe")),
		"^container main was lost by its runtime":  ended(255, "Unknown", ""),
		"step timed out$":                          ended(1, "Error", `[{"key":"Reason","value":"TimeoutExceeded","type":3}]`),
		"^its node evicted it: Usage of EmptyDir$": ended(0, "Completed", "", event("Evicted", "Usage of EmptyDir. ")),
		"^its containers exited with 0":            service,
		`could not start: error mounting .* read-only file system$`: ended(128, "StartError",
			"failed to create task: error mounting "+strings.Repeat("/long", 80)+": read-only file system: unknown"),
		`^configmap "settings" not found, for volume "conf"$`: waitingFor("ContainerCreating", "",
			event("FailedMount", mount+`configmap "settings" not found`), event("FailedMount", mount+`object "ci"/"settings" not registered`)),
	} {
		record := PodRecord(pod)
		assert.Regexp(t, want, record.Cause)
		assert.NotEqual(t, archive.Succeeded, record.Outcome, want)
		assert.Equal(t, "main", record.Culprit.Container, want)
	}
}

func TestWhatKeepsAPodWaiting(t *testing.T) {
	later := func(reason, message string) archive.Event {
		return archive.Event{Reason: reason, Message: message, FirstAt: noon.Add(time.Minute), LastAt: noon.Add(time.Minute)}
	}
	const summary = "Unable to attach or mount volumes: unmounted volumes=[data], unattached volumes=[]: context deadline exceeded"
	attach := event("FailedAttachVolume", `AttachVolume.Attach failed for volume "data" : disk is in use`)
	for want, events := range map[string][]archive.Event{
		`disk is in use, for volume "data"`: {attach, later("FailedMount", summary)},
		"":                                  {attach, later("Pulling", "Pulling image")},

		"Failed to create pod sandbox: Get a : no address": {event("FailedCreatePodSandBox", "Failed to create pod sandbox: Get a : no address")},
	} {
		assert.Equal(t, want, OfPod(waitingFor("ContainerCreating", "", events...)).Text)
	}
}

func TestASidecarThatNeverGotReadyIsTheCulprit(t *testing.T) {
	pod := stopped(0)
	pod.Spec.InitContainers = []corev1.Container{{Name: "proxy", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}}
	pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: "proxy", State: endOf(143, time.Second)}}
	pod.Status.ContainerStatuses = nil
	assert.Equal(t, "proxy", PodRecord(pod).Culprit.Container)
}

func TestASidecarsHookIsNotBlamedOnAnother(t *testing.T) {
	pod := ended(3, "Error", "", event("FailedPostStartHook", "PostStartHook failed"))
	pod.Spec.InitContainers = []corev1.Container{{
		Name: "proxy", RestartPolicy: new(corev1.ContainerRestartPolicyAlways),
		Lifecycle: &corev1.Lifecycle{PostStart: &corev1.LifecycleHandler{}},
	}}
	assert.Equal(t, "container main exited with 3", OfPod(pod).Text)
}

func TestAFailureInAPodThatAProxyKeptRunningIsTheCause(t *testing.T) {
	const job = `{apiVersion: batch/v1, kind: Job, metadata: {name: build, uid: "1"},
 status: {conditions: [{type: Failed, status: "True", reason: DeadlineExceeded}]}}`
	ownDeadline := func(p *Pod) {
		p.Interrupted = false
		p.DeletionTimestamp = nil
		p.Spec.ActiveDeadlineSeconds = new(int64(7200))
		p.Status.StartTime = new(metav1.NewTime(noon.Add(-2 * time.Hour)))
		p.Status.Reason = "DeadlineExceeded"
	}
	for want, main := range map[string]corev1.ContainerState{
		"container main exited with 3":             endOf(3, -time.Hour),
		"container main had not finished in time":  endOf(3, time.Second),
		"container proxy had not finished in time": endOf(0, -time.Hour),
	} {
		for _, stop := range []func(*Pod){withJob(job), ownDeadline} {
			pod := stopped(0)
			stop(&pod)
			pod.Spec.Containers = []corev1.Container{{Name: "main"}, {Name: "proxy"}}
			pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "main", State: main}, {Name: "proxy", State: endOf(143, time.Second)}}
			record := PodRecord(pod)
			assert.Equal(t, archive.ByDeadline, record.EndedBy)
			assert.Equal(t, want+" (DeadlineExceeded)", parse(t, job).run([]*archive.Record{record}).Cause)
		}
	}
}

func TestAFailureIsTheCauseWhileAProxyStillRuns(t *testing.T) {
	const job = `{apiVersion: batch/v1, kind: Job, metadata: {name: build, uid: "1"}}`
	const failure = "container main exited with 3"
	for name, c := range map[string]struct {
		change func(*Pod)
		want   string
	}{
		"one that lasts":           {func(*Pod) {}, failure},
		"a success":                {func(p *Pod) { p.Status.ContainerStatuses[0].State = endOf(0, 0) }, ""},
		"a signal":                 {func(p *Pod) { p.Status.ContainerStatuses[0].State = endOf(143, 0) }, ""},
		"a pod that restarts it":   {func(p *Pod) { p.Spec.RestartPolicy = corev1.RestartPolicyOnFailure }, ""},
		"a policy of its own":      {func(p *Pod) { p.Spec.Containers[0].RestartPolicy = new(corev1.ContainerRestartPolicyAlways) }, ""},
		"a pod that Argo will end": {func(p *Pod) { p.Labels = map[string]string{workflowLabel: "w"} }, ""},
		"a proxy that is starting": {
			func(p *Pod) {
				p.Status.ContainerStatuses[1].State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}}
			}, "",
		},
	} {
		pod := ended(3, "Error", "")
		withJob(job)(&pod)
		pod.Status.Phase = corev1.PodRunning
		pod.Spec.RestartPolicy = corev1.RestartPolicyNever
		pod.Spec.Containers = []corev1.Container{{Name: "main"}, {Name: "proxy"}}
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{
			{Name: "main", State: endOf(3, 0)}, {Name: "proxy", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}},
		}
		c.change(&pod)
		record := PodRecord(pod)
		assert.Equal(t, c.want, record.Cause, name)
		assert.Empty(t, record.Outcome, name)
		assert.Empty(t, record.EndedBy, name)
		assert.Equal(t, c.want, parse(t, job).run([]*archive.Record{record}).Cause, name)
	}
}

func TestAProbeOfAnEarlierAttemptIsNotBlamed(t *testing.T) {
	pod := ended(3, "Error", "", event("Killing", "Container main failed liveness probe, will be restarted"))
	restartedOn(endOf(137, 0), endOf(3, time.Minute))(&pod)
	assert.Equal(t, "container main exited with 3", OfPod(pod).Text)
}

func TestRunningOutOfMemoryWithExit0IsARemark(t *testing.T) {
	record := PodRecord(ended(0, "OOMKilled", ""))
	assert.Equal(t, archive.Succeeded, record.Outcome)
	assert.Nil(t, record.Culprit)
	assert.Regexp(t, "container main .*OOMKilled", Remarks(record))
}

func TestWhichContainerIsToBlame(t *testing.T) {
	tektons := map[string]string{taskRunLabel: "t"}
	argos := map[string]string{workflowLabel: "w"}
	for name, c := range map[string]struct {
		labels map[string]string
		// ends are "NAME EXIT SECOND", in the order of the spec. The first is a native sidecar if it is named proxy.
		ends      []string
		isDeleted bool
		want      string
	}{
		"steps that end in one second":  {tektons, []string{"step-fetch 0 0", "step-test 2 0", "step-publish 1 0"}, false, "step-test"},
		"the step that hung":            {tektons, []string{"step-test 137 3", "step-publish 2 0"}, true, "step-test"},
		"a sidecar that ended later":    {tektons, []string{"step-test 3 0", "sidecar-db 137 1"}, false, "step-test"},
		"a native sidecar":              {nil, []string{"proxy 143 0", "main 1 0"}, false, "main"},
		"the first by time":             {nil, []string{"a 1 2", "b 1 1"}, false, "b"},
		"Argo's own":                    {argos, []string{"wait 1 0", "main 3 0"}, false, "main"},
		"Argo's own, if only it failed": {argos, []string{"wait 1 0", "main 0 0"}, false, "wait"},
		"a program's own 64":            {argos, []string{"wait 0 0", "main 64 0", "db 143 0"}, false, "main"},
		"a 64 in a set":                 {argos, []string{"wait 0 0", "main 64 0", "compile 2 0"}, false, "compile"},
	} {
		pod := ended(1, "", "")
		pod.Labels = c.labels
		pod.Spec.Containers = nil
		pod.Status.ContainerStatuses = nil
		if c.isDeleted {
			pod.DeletionTimestamp = new(metav1.NewTime(noon.Add(-time.Minute)))
		}
		for _, end := range c.ends {
			var container corev1.Container
			var exitCode, second int32
			_, err := fmt.Sscan(end, &container.Name, &exitCode, &second)
			require.NoError(t, err)
			status := corev1.ContainerStatus{Name: container.Name, State: endOf(exitCode, time.Duration(second)*time.Second)}
			pod.Status.ContainerStatuses = slices.Insert(pod.Status.ContainerStatuses, 0, status)
			if container.Name == "proxy" {
				container.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
				pod.Spec.InitContainers = append(pod.Spec.InitContainers, container)
			} else {
				pod.Spec.Containers = append(pod.Spec.Containers, container)
			}
		}
		assert.Equal(t, c.want, PodRecord(pod).Culprit.Container, name)
	}
}

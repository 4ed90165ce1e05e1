package policy

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// markedChain takes kinds, nearest first. After one, * is a generated name, ! has gone, ? is forbidden and + adopts pods.
func markedChain(text string) (chain []Owner) {
	for word := range strings.FieldsSeq(text) {
		link := owner(stamp.Kind(strings.TrimRight(word, "*!?+")), "")
		link.NameGenerated = strings.Contains(word, "*")
		link.Gone = strings.Contains(word, "!")
		link.Forbidden = strings.Contains(word, "?")
		link.AdoptsPods = strings.Contains(word, "+")
		chain = append(chain, link)
	}
	return chain
}

func TestWhoseHeldPodsMayOutliveThem(t *testing.T) {
	for chain, want := range map[string]Outliving{
		"":                                 OutlivingUnknown,
		"Job.batch":                        MayOutlive,
		"Job.batch JobSet.jobset.x-k8s.io": MayOutlive,
		"Job.batch+ CronJob.batch":         GoesWithOwner,
		"Job.batch!":                       OutlivingUnknown,
		"ReplicaSet.apps Deployment.apps":  MayOutlive,
		"StatefulSet.apps*":                GoesWithOwner,
		"Pod*":                             GoesWithOwner,
		"PyTorchJob.kubeflow.org*":         GoesWithOwner,
		"Gadget.example.com?":              GoesWithOwner,
		"TaskRun.tekton.dev":               GoesWithOwner,
		"TaskRun.tekton.dev*":              MayOutlive,
		"TaskRun.tekton.dev PipelineRun.tekton.dev":                      GoesWithOwner,
		"TaskRun.tekton.dev PipelineRun.tekton.dev*":                     MayOutlive,
		"TaskRun.tekton.dev PipelineRun.tekton.dev!":                     OutlivingUnknown,
		"TaskRun.tekton.dev PipelineRun.tekton.dev* Gadget.example.com?": MayOutlive,
		"TaskRun.tekton.dev PipelineRun.tekton.dev Gadget.example.com*":  GoesWithOwner,
		"TaskRun.tekton.dev Workflow.argoproj.io*":                       GoesWithOwner,
		"Workflow.argoproj.io":                                           GoesWithOwner,
		"Workflow.argoproj.io CronWorkflow.argoproj.io":                  MayOutlive,
		"Workflow.argoproj.io CronWorkflow.argoproj.io!":                 MayOutlive,
		"Workflow.argoproj.io Workflow.argoproj.io*":                     GoesWithOwner,
		"Workflow.argoproj.io* Workflow.argoproj.io":                     GoesWithOwner,
		"Workflow.argoproj.io* Workflow.argoproj.io*":                    MayOutlive,
	} {
		assert.Equal(t, want, resolver(t, "").Outliving(markedChain(chain)), chain)
	}
}

func TestAnUnreadOwnerKeepsUnlessOwnersNamesIt(t *testing.T) {
	r := resolver(t, "")
	unread := markedChain("Job.batch CronJob.batch Gadget.example.com?")
	for settings, kept := range map[string]bool{
		"": true, "owners=Job": true, "owners=known,Widget": true, "owners=Gadget.other.io,Job": true,
		"owners=*": false, "owners=gadget": false, "owners=known,Gadget.example.com": false,
	} {
		namespace := namespaceWith(settings + ";job-ttl=1h;run-delay=1h")
		assert.Equal(t, kept, r.newPod(&metav1.ObjectMeta{}, unread, namespace).Stamp.KeptByUnread(), settings)
		ofRun := r.Resolve(Request{Kind: owners.Job, Object: &metav1.ObjectMeta{}, Chain: unread[1:], Namespace: namespace}).Stamp
		assert.Equal(t, kept, ofRun.Reap() == stamp.ReapNever, settings)
		_, hasTTL := r.JobTTL(&metav1.ObjectMeta{}, unread, namespace)
		assert.Equal(t, !kept, hasTTL, settings)
	}

	kept := r.newPod(&metav1.ObjectMeta{}, unread, namespaceWith("")).Stamp
	assert.False(t, extend(t, kept, markedChain("Job.batch CronJob.batch Gadget.example.com"), "").KeptByUnread(), "it has been read")
	assert.True(t, extend(t, kept, nil, "").KeptByUnread(), "it has gone unread")
	widened := extend(t, kept, unread, "owners=*")
	assert.True(t, widened.KeptByUnread())
	assert.Equal(t, "owners", widened.Shorter)

	ofLastRelease := *kept
	ofLastRelease.UnreadKind = ""
	assert.True(t, extend(t, &ofLastRelease, unread, "").KeptByUnread())
	assert.False(t, extend(t, &ofLastRelease, unread, "owners=*").KeptByUnread())
}

func TestWhichNewDefaultsOnlyANewReplicaCanApply(t *testing.T) {
	for newer, want := range map[string]bool{
		"delay=1h": false, "delay=1m": false, "delay=1h;max-delay=7d": false, "delay=1h;job-ttl=1d": false,
		"delay=2h": true, "": true, "delay=1h;archive=failed": true, "delay=1h;owners=-Job": true, "delay=1h;run-keep-failed=1": true,
	} {
		assert.Equal(t, want, resolver(t, "delay=1h").MayKeepLessThan(resolver(t, newer)), newer)
	}
}

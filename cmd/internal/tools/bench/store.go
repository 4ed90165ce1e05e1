package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
	"podlapse.io/podlapse/reaper/stamp"
)

const (
	namespace = "bench"
	// batchSize is under etcd's limit on the operations in one transaction.
	batchSize = 100
)

// store sets a scenario up by copying objects that the API server made straight
// into etcd, in a tenth of the time. It also counts pods there, which puts no
// load on the API server that is being measured.
type store struct {
	cluster                   *harness.Cluster
	running, finished, failed *corev1.Pod
}

func newStore(ctx context.Context, cluster *harness.Cluster) (*store, error) {
	// Without their node, the pod garbage collector would take running pods too.
	if err := cluster.Apply(ctx, harness.Namespace(namespace, "true"), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: nodeName}}); err != nil {
		return nil, err
	}
	s, pods, template := &store{cluster: cluster}, cluster.Client.CoreV1().Pods(namespace), realisticPod(namespace, podName(0))
	template.OwnerReferences = []metav1.OwnerReference{jobOf(jobName(0))}
	pod, err := pods.Create(ctx, template, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	if s.running, err = kubelet.Run(ctx, cluster.Client, pod, time.Now()); err != nil {
		return nil, err
	}
	if s.finished, err = kubelet.Succeed(ctx, cluster.Client, s.running, time.Now()); err != nil {
		return nil, err
	}
	s.failed = asFailed(s.finished)
	return s, pods.Delete(ctx, pod.Name, metav1.DeleteOptions{})
}

func asFailed(succeeded *corev1.Pod) *corev1.Pod {
	pod := succeeded.DeepCopy()
	pod.Status.Phase = corev1.PodFailed
	end := pod.Status.ContainerStatuses[0].State.Terminated
	end.ExitCode = 2
	end.Reason = "Error"
	return pod
}

// podBytes returns the size of a finished pod as JSON.
func (s *store) podBytes() (int, error) {
	pod, err := clone(s.finished, namespace, podName(0), withDelay(0), jobOf(jobName(0)))
	if err != nil {
		return 0, err
	}
	text, err := json.Marshal(pod)
	return len(text), err
}

// addPods stores pods number from to to, each of its own Job.
func (s *store) addPods(ctx context.Context, template *corev1.Pod, from, to int, policy stamp.Policy) error {
	return s.addPodsLike(ctx, func(int) *corev1.Pod { return template }, from, to, policy)
}

// templates gives the template for a pod's number.
type templates func(i int) *corev1.Pod

func (s *store) addPodsLike(ctx context.Context, templateOf templates, from, to int, policy stamp.Policy) error {
	err := s.add(ctx, corev1.SchemeGroupVersion.WithResource("pods"), to-from, func(i int) (harness.Object, error) {
		return clone(templateOf(from+i), namespace, podName(from+i), policy, jobOf(jobName(from+i)))
	})
	return errors.Join(err, s.awaitCache(ctx))
}

// encoding/json writes []byte in base64, as etcd's JSON gateway wants it.
type etcdKeys struct {
	Key       []byte `json:"key"`
	Value     []byte `json:"value,omitempty"`
	RangeEnd  []byte `json:"range_end,omitempty"`
	CountOnly bool   `json:"count_only,omitempty"`
}

func keysOf(resource string) etcdKeys {
	return etcdKeys{Key: []byte("/registry/" + resource + "/"), RangeEnd: []byte("/registry/" + resource + "0")}
}

func (s *store) add(ctx context.Context, resource schema.GroupVersionResource, n int, build func(int) (harness.Object, error)) error {
	encoder := scheme.Codecs.EncoderForVersion(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), resource.GroupVersion())
	for first := 0; first < n; first += batchSize {
		var puts []map[string]etcdKeys
		for i := first; i < min(first+batchSize, n); i++ {
			object, err := build(i)
			if err != nil {
				return err
			}
			value, err := runtime.Encode(encoder, object)
			if err != nil {
				return err
			}
			key := fmt.Sprintf("/registry/%s/%s/%s", resource.Resource, object.GetNamespace(), object.GetName())
			puts = append(puts, map[string]etcdKeys{"requestPut": {Key: []byte(key), Value: value}})
		}
		if _, err := callEtcd(ctx, s.cluster.EtcdURL()+"/v3/kv/txn", map[string][]map[string]etcdKeys{"success": puts}); err != nil {
			return err
		}
	}
	return nil
}

// counter returns how many objects are left.
type counter func(context.Context) (int, error)

func (s *store) counter(resource string) counter {
	return func(ctx context.Context) (int, error) {
		count, _, err := s.count(ctx, resource)
		return count, err
	}
}

// count also returns the number of writes that etcd has had.
func (s *store) count(ctx context.Context, resource string) (count, revision int, err error) {
	keys := keysOf(resource)
	keys.CountOnly = true
	body, err := callEtcd(ctx, s.cluster.EtcdURL()+"/v3/kv/range", keys)
	if err != nil {
		return 0, 0, err
	}
	var reply struct {
		Count  int `json:"count,string"`
		Header struct {
			Revision int `json:"revision,string"`
		}
	}
	err = json.Unmarshal(body, &reply)
	return reply.Count, reply.Header.Revision, err
}

// await waits until at most n objects are left, and returns how many are, and when.
func (count counter) await(ctx context.Context, n int) (left int, at time.Time, err error) {
	err = harness.Await(ctx, func() (err error) {
		if left, err = count(ctx); err == nil && left > n {
			return fmt.Errorf("%d are left", left)
		}
		return err
	})
	return left, time.Now(), err
}

func callEtcd[T any](ctx context.Context, url string, message T) ([]byte, error) {
	body, err := json.Marshal(message)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("etcd answered %s: %s", response.Status, body)
	}
	return body, err
}

func (s *store) removePods(ctx context.Context) error {
	_, err := callEtcd(ctx, s.cluster.EtcdURL()+"/v3/kv/deleterange", keysOf("pods"))
	return errors.Join(err, s.awaitCache(ctx))
}

// awaitCache makes a consistent read, which returns once the API server's cache has caught up.
func (s *store) awaitCache(ctx context.Context) error {
	return harness.Await(ctx, func() error {
		_, err := s.cluster.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: "absent"})
		return err
	})
}

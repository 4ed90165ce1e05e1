package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/kube"
)

// EnvKey is made of two random UIDs that every replica knows, and the bucket lacks. So it takes no Secret, and no right to read one.
// Few may read the first, which is that of the archiver's account. An account that is not a ServiceAccount may have none.
func (c Cluster) EnvKey(ctx context.Context) (podstate.EnvKey, error) {
	account, err := c.ownUID(ctx)
	if err != nil {
		return nil, err
	}
	namespace, err := c.Namespace(ctx, corev1.NamespaceNodeLease)
	if namespace == nil {
		return nil, cmp.Or(err, errors.New("there is no namespace "+corev1.NamespaceNodeLease))
	}
	return podstate.EnvKey(account + "/" + string(namespace.UID)), nil
}

func (c Cluster) ownUID(ctx context.Context) (string, error) {
	const path = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
	reply, err := c.Client.Core.Post().AbsPath(path).Timeout(requestTimeout).
		SetHeader("Content-Type", runtime.ContentTypeJSON).SetHeader("Accept", runtime.ContentTypeJSON).Body([]byte("{}")).DoRaw(ctx)
	if kube.Classify(err) == kube.Forbidden {
		// Kubernetes grants this to everyone. A cluster that has taken it away must still get its logs saved.
		return "", nil
	}
	if err != nil {
		return "", err
	}
	var review authenticationv1.SelfSubjectReview
	err = json.Unmarshal(reply, &review)
	return review.Status.UserInfo.UID, err
}

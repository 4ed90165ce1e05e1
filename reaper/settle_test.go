package reaper

import (
	"context"
	"errors"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestRepliesAreSortedByWhatToDoNext(t *testing.T) {
	pods, cause := schema.GroupResource{Resource: "pods"}, errors.New("cause")
	budget := apierrors.NewTooManyRequests("budget", 10)
	budget.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: policyv1.DisruptionBudgetCause}}
	for _, c := range []struct {
		err  error
		want reply
	}{
		{nil, accepted},
		{apierrors.NewNotFound(pods, "a"), absent},
		{apierrors.NewGenericServerResponse(http.StatusNotFound, http.MethodDelete, pods, "a", "a proxy's page", 0, true), refused},
		{apierrors.NewConflict(pods, "a", cause), changed},
		{budget, protected},
		{apierrors.NewTooManyRequests("busy", 1), throttled},
		{apierrors.NewForbidden(pods, "a", cause), refused},
		{apierrors.NewInternalError(cause), unknown},
		{context.DeadlineExceeded, unknown},
	} {
		assert.Equal(t, c.want, classify(c.err), "%v", c.err)
	}
}

package kube

import (
	"context"
	"errors"
	"fmt"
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
	for name, c := range map[string]struct {
		err  error
		want Failure
	}{
		"no error is a delete":                  {err: nil, want: None},
		"the API server's 404 means absent":     {err: apierrors.NewNotFound(pods, "a"), want: Absent},
		"a proxy's 404 does not":                {err: apierrors.NewGenericServerResponse(http.StatusNotFound, http.MethodDelete, pods, "a", "a page", 0, true), want: Rejected},
		"a conflict means that it changed":      {err: apierrors.NewConflict(pods, "a", cause), want: Conflict},
		"a budget's 429 concerns one pod":       {err: budget, want: Protected},
		"any other 429 concerns all":            {err: apierrors.NewTooManyRequests("busy", 1), want: Throttled},
		"a 403 is a refusal":                    {err: apierrors.NewForbidden(pods, "a", cause), want: Forbidden},
		"nor does a path that is not served":    {err: apierrors.NewNotFound(schema.GroupResource{}, ""), want: Rejected},
		"only discovery says not served":        {err: fmt.Errorf("list: %w", errNotServed), want: NotServed},
		"another UID is absent too":             {err: errReplaced, want: Absent},
		"a 500 may follow a delete":             {err: apierrors.NewInternalError(cause), want: Unread},
		"a timeout may follow a delete as well": {err: context.DeadlineExceeded, want: Unread},
	} {
		assert.Equal(t, c.want, Classify(c.err), name)
	}
}

func TestPredicatesTellApartWhatClassifyTakesTogether(t *testing.T) {
	pods := schema.GroupResource{Resource: "pods"}
	fromProxy := func(code int) error {
		return apierrors.NewGenericServerResponse(code, http.MethodGet, pods, "a", "a page", 0, true)
	}
	predicates := map[string]func(error) bool{
		"Unauthenticated": Unauthenticated, "BadRequest": BadRequest, "LogNotServed": LogNotServed,
		"CreateRefused": CreateRefused, "WebhookMayBeDown": WebhookMayBeDown,
	}
	for name, c := range map[string]struct {
		err     error
		failure Failure
		holds   []string
	}{
		"no error":          {nil, None, nil},
		"no answer":         {context.DeadlineExceeded, Unread, nil},
		"a 401":             {apierrors.NewUnauthorized("expired"), Rejected, []string{"Unauthenticated"}},
		"a kubelet's 400":   {apierrors.NewBadRequest("waiting to start"), Rejected, []string{"BadRequest", "LogNotServed"}},
		"a wrapped 400":     {fmt.Errorf("read: %w", apierrors.NewBadRequest("no")), Rejected, []string{"BadRequest", "LogNotServed"}},
		"a proxy's 400":     {fromProxy(http.StatusBadRequest), Rejected, []string{"LogNotServed"}},
		"a 403":             {apierrors.NewForbidden(pods, "a", errors.New("quota")), Forbidden, []string{"CreateRefused"}},
		"a missing object":  {apierrors.NewNotFound(pods, "a"), Absent, []string{"LogNotServed", "CreateRefused"}},
		"a proxy's 404":     {fromProxy(http.StatusNotFound), Rejected, []string{"LogNotServed", "CreateRefused"}},
		"an internal error": {apierrors.NewInternalError(errors.New("failed calling webhook")), Unread, []string{"WebhookMayBeDown"}},
		"a 503":             {apierrors.NewServiceUnavailable("stopping"), Unread, nil},
	} {
		var holds []string
		for predicate, isTrueOf := range predicates {
			if isTrueOf(c.err) {
				holds = append(holds, predicate)
			}
		}
		assert.ElementsMatch(t, c.holds, holds, name)
		assert.Equal(t, c.failure, Classify(c.err), name)
	}
}

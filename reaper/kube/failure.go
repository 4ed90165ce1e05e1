package kube

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"

	utilerrors "k8s.io/apimachinery/pkg/util/errors"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Failure sorts the errors of all requests by what they show. A new kind of failure is handled here.
type Failure uint8

// The failures.
const (
	// None is a request that succeeded.
	None Failure = iota
	// Absent means that the API server itself has no such object.
	Absent
	// NotServed means that discovery does not show the kind.
	NotServed
	// Forbidden means that the caller lacks the right, or a policy objects.
	Forbidden
	// Conflict means that a precondition failed.
	Conflict
	// Throttled concerns all of the caller's requests.
	Throttled
	// Protected is a disruption budget's refusal, which concerns one pod alone.
	Protected
	// Rejected is any other refusal, such as a proxy's 404. It changed nothing, and says nothing of the object.
	Rejected
	// Unread means that the outcome is unknown. A write may have taken effect.
	Unread
)

var (
	errNotServed = errors.New("the API server does not serve this kind")
	errReplaced  = errors.New("the object of that name has another UID")
	errNoObject  = errors.New("there is no such object")
)

// Classify sorts an error that a Client returned, also if it has been wrapped.
func Classify(err error) Failure {
	var status apierrors.APIStatus
	switch {
	case err == nil:
		return None
	case errors.Is(err, errNotServed):
		return NotServed
	case errors.Is(err, errReplaced), errors.Is(err, errNoObject):
		return Absent
	case !errors.As(err, &status):
		return Unread
	case namesMissingObject(err, status):
		return Absent
	case apierrors.IsForbidden(err):
		return Forbidden
	case apierrors.IsConflict(err):
		return Conflict
	case apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause):
		return Protected
	case apierrors.IsTooManyRequests(err):
		return Throttled
	case status.Status().Code < http.StatusInternalServerError:
		return Rejected
	}
	return Unread
}

// namesMissingObject is false for the 404 of a proxy, and for that of a path that is not served.
func namesMissingObject(err error, status apierrors.APIStatus) bool {
	details := status.Status().Details
	return apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) && details != nil && details.Name != ""
}

// Gone reports whether f shows that an object does not exist, alone or along with its kind.
func (f Failure) Gone() bool { return f == Absent || f == NotServed }

// Answered reports whether a request that failed got a reply, so that the next may fare better.
func Answered(err error) bool {
	return errors.As(err, new(apierrors.APIStatus)) || Classify(err).Gone()
}

// ReviewFailed tells a TokenReview that got no answer, or that we may not make, from one that refused the token.
func ReviewFailed(err error) bool {
	if all, ok := errors.AsType[utilerrors.Aggregate](err); ok {
		return slices.ContainsFunc(all.Errors(), ReviewFailed)
	}
	_, refused := errors.AsType[*apierrors.StatusError](err)
	_, unreached := errors.AsType[net.Error](err)
	return refused || unreached || errors.Is(err, context.Canceled)
}

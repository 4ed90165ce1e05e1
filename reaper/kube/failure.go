package kube

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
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

// The predicates below serve callers who must tell apart what Classify takes together.

// Unauthenticated reports whether the caller's credentials were refused.
func Unauthenticated(err error) bool { return apierrors.IsUnauthorized(err) }

// BadRequest reports a 400 that came as a Status, and so from the API server or a kubelet. A proxy's says nothing of the request.
func BadRequest(err error) bool {
	return apierrors.IsBadRequest(err) && !apierrors.IsUnexpectedServerError(err)
}

// LogNotServed reports whether a request for a log was told that there is none, by anyone on the way to its node.
func LogNotServed(err error) bool { return apierrors.IsBadRequest(err) || apierrors.IsNotFound(err) }

// NodeUnreached reports whether a request for a log got an internal error, which is how the API server passes on a failed connection.
func NodeUnreached(err error) bool { return apierrors.IsInternalError(err) }

// CreateRefused reports whether a create was stopped by a missing right, a policy or a missing namespace.
func CreateRefused(err error) bool { return apierrors.IsForbidden(err) || apierrors.IsNotFound(err) }

// WebhookMayBeDown reports an internal error, which is all that the API server says of a webhook that it could not reach.
func WebhookMayBeDown(err error) bool { return apierrors.IsInternalError(err) }

// ReviewFailed tells a TokenReview that got no answer, or that we may not make, from one that refused the token.
func ReviewFailed(err error) bool {
	if all, ok := errors.AsType[utilerrors.Aggregate](err); ok {
		return slices.ContainsFunc(all.Errors(), ReviewFailed)
	}
	_, refused := errors.AsType[*apierrors.StatusError](err)
	_, unreached := errors.AsType[net.Error](err)
	return refused || unreached || errors.Is(err, context.Canceled)
}

package diagnose

import (
	"regexp"
	"strings"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/failing"
)

// SignatureOf is a pod's Signature or, for a record that has none, that of its cause. It is empty if the pod is not at fault,
// or was erased.
func SignatureOf(pod *archive.Record) string {
	if pod.Signature != "" {
		return pod.Signature
	}
	culprit := CulpritOf(pod)
	if culprit == nil {
		return ""
	}
	return failureOf(*culprit, Why(pod)).signatureOfCause()
}

// signatureOfCause leaves out whether the container was started again, which depends on when it was seen.
func (f Failure) signatureOfCause() string {
	// Two failures are not the same because both were erased.
	if f.cause == archive.ErasedCause {
		return ""
	}
	shape := digestOfText(strings.TrimSuffix(f.cause, inCrashLoop))
	return f.sign(failing.Digest(shape, exitCode.FindString(f.cause)))
}

// exitCode is the one number in a cause that tells failures apart.
var exitCode = regexp.MustCompile(`\bexit(?:ed with)? \d+`)

// sign adds the step to the signature of a line or a cause. With no step, a pod's signature is that of its log alone.
func (f Failure) sign(signature string) string {
	if f.task == "" && f.step == "" {
		return signature
	}
	return failing.Digest(digestOfText(ownName(f.task)), f.step, signature)
}

func digestOfText(text string) string {
	return failing.Digest(string(failing.AppendShape(nil, []byte(text))))
}

// signatureOf takes a finding that has its cause.
func (t trial) signatureOf(finding Finding) string {
	switch {
	case finding.failure.signature != "":
		return finding.failure.signature
	case finding.failure.cause != "":
		return finding.failure.signatureOfCause()
	case finding.Cause != "" && finding.Cause != archive.ErasedCause:
		return digestOfText(finding.Cause)
	}
	return ""
}

// IsQuotable reports whether a pod's log may say why it failed: its culprit exited with a code of its own.
// An error that it printed before it was killed, evicted or timed out would be a false lead.
func IsQuotable(pod *archive.Record) bool {
	culprit := CulpritOf(pod)
	if culprit == nil || culprit.Container == "" {
		return false
	}
	subject := subjectOf(culprit.Container)
	// The second is from an earlier release, which stored no cause.
	hasExited := strings.HasPrefix(Why(pod), subject+" exited with ") || strings.HasPrefix(Why(pod), subject+" ended with Error ")
	attempts := AttemptsUpTo(pod, culprit)
	return hasExited && len(attempts) > 0 && !wasSignalled(attempts[0])
}

// Quote gives a pod's record its signature, and the failing line of one of its culprit's attempts. found may be zero.
func Quote(pod *archive.Record, attempt archive.Log, found failing.Finding) {
	pod.FailingLine = nil
	pod.Signature = ""
	if found.Line == nil || !IsQuotable(pod) {
		pod.Signature = SignatureOf(pod)
		return
	}
	culprit := CulpritOf(pod)
	pod.FailingLine = &archive.FailingLine{Line: *found.Line}
	if attempt.Attempt != culprit.Attempt {
		pod.FailingLine.Attempt = attempt.Attempt
	}
	pod.Signature = failureOf(*culprit, "").sign(found.Signature)
}

// QuotedAttempt returns the stored log that a pod's failing line is looked for in: its culprit's latest that has any text.
func QuotedAttempt(pod *archive.Record) (_ archive.Log, exists bool) {
	if !IsQuotable(pod) {
		return archive.Log{}, false
	}
	for _, attempt := range AttemptsUpTo(pod, CulpritOf(pod)) {
		if attempt.Stored() && attempt.Size > 0 {
			return attempt, true
		}
	}
	return archive.Log{}, false
}

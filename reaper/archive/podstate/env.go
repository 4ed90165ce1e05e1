package podstate

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"iter"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/reaper/archive"
)

// hashed starts a value that has been replaced by its hash. No process can be given a variable that has it.
const hashed = "\x00"

const digestBytes = 8

// hashValue changes neither an empty value nor its own result.
func hashValue(value string) string {
	if value == "" || strings.HasPrefix(value, hashed) {
		return value
	}
	sum := sha256.Sum256([]byte(value))
	return hashed + hex.EncodeToString(sum[:digestBytes])
}

// variables yields each with the name of its container.
func variables(pod *corev1.Pod) iter.Seq2[string, *corev1.EnvVar] {
	containers := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	for _, c := range pod.Spec.EphemeralContainers {
		containers = append(containers, corev1.Container(c.EphemeralContainerCommon))
	}
	return func(yield func(string, *corev1.EnvVar) bool) {
		for _, c := range containers {
			for i := range c.Env {
				if !yield(c.Name, &c.Env[i]) {
					return
				}
			}
		}
	}
}

// EnvKey keeps someone who has the bucket from trying guesses against the digests in it.
type EnvKey []byte

// Digest takes a pod that is whole or slim. It returns nil if that has no value, as when an earlier release's agent has sent it.
func (k EnvKey) Digest(pod *corev1.Pod) *archive.EnvDigests {
	values := map[string]string{}
	hasValue := false
	for container, variable := range variables(pod) {
		if variable.ValueFrom != nil {
			continue
		}
		name := container + "/" + variable.Name
		values[name] = k.sign(pod.Namespace + "/" + name + "=" + hashValue(variable.Value))
		hasValue = hasValue || variable.Value != ""
	}
	if !hasValue || len(k) == 0 {
		return nil
	}
	return &archive.EnvDigests{Key: k.sign(""), Values: values}
}

func (k EnvKey) sign(text string) string {
	mac := hmac.New(sha256.New, k)
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil)[:digestBytes])
}

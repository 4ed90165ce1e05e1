package manifests

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
)

func TestTheReaperWaitsForTheArchiverOnlyWhileTheArchiveIsOn(t *testing.T) {
	for _, value := range []string{"--set=archive.enabled=true", "--set=archive.bucket=s3://logs"} {
		objects := render(t, value)
		reaper := find[appsv1.Deployment](t, objects, "Deployment", "podlapse-reaper")
		archiver := find[appsv1.StatefulSet](t, objects, "StatefulSet", "podlapse-archiver")
		assert.Contains(t, reaper.Spec.Template.Spec.Containers[0].Args, "--wait-for-archiver")
		assert.Contains(t, archiver.Spec.Template.Spec.Containers[0].Args, "--reaper-namespace="+reaper.Namespace)
		assert.NotContains(t, fmt.Sprint(find[rbacv1.Role](t, objects, "Role", "podlapse-reader").Rules), "archiver", "a request names pods")
	}
	objects := render(t)
	assert.NotContains(t, fmt.Sprint(find[appsv1.Deployment](t, objects, "Deployment", "podlapse-reaper")), "archiver")
	assert.NotContains(t, fmt.Sprint(find[rbacv1.Role](t, objects, "Role", "podlapse-reaper")), "archiver")
}

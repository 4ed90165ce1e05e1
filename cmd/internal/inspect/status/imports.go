package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/archive/api"
)

const importCheck = "archive-import"

// judgeOtherCopies tells of the copies that are not, or not yet, in this cluster's archive.
func judgeOtherCopies(health *api.Health) (checks []Check) {
	for _, i := range health.Imports {
		checks = append(checks, judgeImport(i))
	}
	if health.ForeignFolders > 0 {
		checks = append(checks, Check{
			Name: importCheck, State: Warning,
			Message: fmt.Sprintf("the bucket has %s of format 1 whose namespace this cluster lacks; nothing reads or expires them",
				output.Count(health.ForeignFolders, "folder")),
			Fix: "if they are this cluster's, set the chart's archive.importFrom to the value of archive.bucket",
		})
	}
	if len(health.OtherClusters) > 0 {
		checks = append(checks, Check{
			Name: "archive-cluster", State: OK,
			Message: fmt.Sprintf("this cluster is %s; %s", health.Cluster,
				listed("other cluster", health.OtherClusters, "in the same place, which the chart's archive.cluster can take over")),
		})
	}
	return checks
}

func judgeImport(i api.Import) Check {
	check := Check{Name: importCheck, State: OK}
	source := cmp.Or(i.Source, "format 1")
	switch {
	case i.Fault == api.AwaitsUpgrade:
		check.State = Warning
		check.Message = fmt.Sprintf("from %s: %s", source, i.Fault)
		check.Fix = "if that lasts, see why the StatefulSet podlapse-archiver does not roll out"
	case i.Fault != "":
		check.State = Failed
		check.Message = fmt.Sprintf("from %s: %.300s", source, i.Fault)
		check.Fix = "mend that, or the chart's archive.importFrom"
	case i.Counting:
		check.Message = fmt.Sprintf("from %s: %d imported, and at least %d still to come", source, i.Imported, i.Remaining)
	case i.Remaining > 0:
		check.Message = fmt.Sprintf("from %s: %d imported, and %d still to come", source, i.Imported, i.Remaining)
	case i.Damaged > 0:
		check.Message = fmt.Sprintf("from %s: done", source)
	case i.Source == "":
		check.Message = "from format 1: done"
	case i.Imported == 0:
		check.State = Warning
		check.Message = fmt.Sprintf("from %s: it has no archive, or only what has expired", source)
		check.Fix = "check the chart's archive.importFrom, or set it to none"
	case i.IsOwnPlace:
		check.Message = fmt.Sprintf("from %s: done; set the chart's archive.importFrom to none, and keep v2/ when you remove v1/", source)
	default:
		check.Message = fmt.Sprintf("from %s: done; set the chart's archive.importFrom to none, and you can remove what was imported", source)
	}
	if i.Damaged > 0 && check.State == OK {
		check.State = Warning
		check.Message += fmt.Sprintf("; %d could not be read and stay there, such as %.300s", i.Damaged, i.FirstDamaged)
		check.Fix = "the archiver's log names each; save what you need from them, and delete them"
	}
	return check
}

// claimName is that of the volume which the chart makes.
const claimName = "podlapse-archiver"

// checkFormerVolume finds the history that a move to a bucket has left behind, since a GitOps tool cannot show the chart a claim.
// It says nothing to one who may not read claims.
func (i *Inspector) checkFormerVolume(ctx context.Context, health *api.Health) []Check {
	isVolume := func(from api.Import) bool { return from.Source == api.VolumeSource }
	if health.Volume != nil || health.BucketFault != "" || slices.ContainsFunc(health.Imports, isVolume) {
		return nil
	}
	var claim corev1.PersistentVolumeClaim
	err := i.get(ctx, corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims"), i.InstallNamespace, claimName, &claim)
	if err != nil || claim.Status.Phase != corev1.ClaimBound || claim.DeletionTimestamp != nil {
		return nil
	}
	return []Check{{
		Name: importCheck, State: Warning, Message: "the archive is in a bucket, and nothing reads the claim " + claimName,
		Fix: "set the chart's archive.importFrom to volume; or delete the claim, if it has been imported",
	}}
}

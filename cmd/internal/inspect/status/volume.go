package status

import (
	"fmt"

	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/archive/api"
)

const (
	seeUsage     = `see "podlapse archive usage -A"`
	enlargeClaim = "enlarge the claim " + claimName + " (for a hostPath or local-path volume, the node's disk)"
	freeTheDisk  = "other files fill this file system, as when a hostPath or local-path volume shares the node's disk; " +
		"free space there, or move the archive to a volume of its own or to archive.bucket"
)

func judgeVolume(volume *api.Volume) Check {
	const gib = 1 << 30
	check := Check{Name: "archive-volume", State: OK}
	check.Message = fmt.Sprintf("%.1f GiB of %.1f GiB are free", float64(volume.FreeBytes)/gib, float64(volume.SizeBytes)/gib)
	if volume.Inodes > 0 {
		check.Message += fmt.Sprintf(", and %d of %d inodes", volume.FreeInodes, volume.Inodes)
	}
	if len(volume.OverShare) == 0 && volume.FreePart() >= 1.0/3 {
		return check
	}
	check.State = Warning
	check.Fix = volumeFix(volume)
	if own := volume.Archive; own != nil {
		check.Message += fmt.Sprintf("; the archive takes %s in %s", output.Bytes(own.Bytes), output.Count(int(own.Files), "file"))
	}
	if len(volume.OverShare) > 0 {
		check.State = Failed
		check.Message += "; " + listed("namespace", volume.OverShare, "over an equal share, whose pods wait")
	}
	return check
}

// volumeFix goes by what fills the file system, which the archive may share with all else on its node.
func volumeFix(volume *api.Volume) string {
	if volume.Archive == nil {
		return seeUsage + " for whether the archive fills this file system, or other files do, as on a hostPath"
	}
	own, taken := volume.Archive.Bytes, volume.SizeBytes-volume.FreeBytes
	if volume.IsShorterOfInodes() {
		own, taken = volume.Archive.Files, volume.Inodes-volume.FreeInodes
	}
	if own < taken/2 {
		return freeTheDisk
	}
	return fmt.Sprintf("%s, or %s and erase what can go", enlargeClaim, seeUsage)
}

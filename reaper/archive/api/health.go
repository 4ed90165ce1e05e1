package api

import "fmt"

// Health is what an archiver says of itself.
type Health struct {
	// BucketFault is empty while the bucket works.
	BucketFault string `json:"bucketFault,omitempty"`
	// Waiting counts the finished pods that have yet to be saved.
	Waiting              int `json:"waiting"`
	OldestWaitingSeconds int `json:"oldestWaitingSeconds"`
	// AgentNamespace has the nodes' agents. It is empty if they are off.
	AgentNamespace string `json:"agentNamespace,omitempty"`
	// OverdueNodes have an agent that was ready and did not send a pod in time, and has sent none since.
	OverdueNodes []string `json:"overdueNodes,omitempty"`
	// Cluster is the identity that the archive's keys have, and OtherClusters those that the bucket has besides.
	Cluster       string   `json:"cluster,omitempty"`
	OtherClusters []string `json:"otherClusters,omitempty"`
	// Volume is nil for a cloud's bucket.
	Volume *Volume `json:"volume,omitempty"`
	// Imports has one for each place from which copies come, or came.
	Imports []Import `json:"imports,omitempty"`
	// ForeignFolders counts those of format 1 that may be another cluster's, and are left alone.
	ForeignFolders int `json:"foreignFolders,omitempty"`
	// Alerting is nil if it is off.
	Alerting *Alerting `json:"alerting,omitempty"`
}

// Import is how far the pods and runs of another place or format have come.
type Import struct {
	// Source is a URL without its secrets. It is empty for format 1 in the archive's own place.
	Source string `json:"source,omitempty"`
	// IsOwnPlace says that Source is the archive's own URL, and stands for the folders of format 1 that may be another cluster's.
	IsOwnPlace bool `json:"ownPlace,omitempty"`
	Remaining  int  `json:"remaining"`
	// Counting says that Remaining may yet grow.
	Counting bool `json:"counting,omitempty"`
	Imported int  `json:"imported"`
	// Damaged counts those that cannot be read, and are left where they are. FirstDamaged is the key of one.
	Damaged      int    `json:"damaged,omitempty"`
	FirstDamaged string `json:"firstDamaged,omitempty"`
	// IsMoving says that format 1 in the archive's own place has yet to be removed.
	IsMoving bool `json:"-"`
	// Fault is why the last attempt failed.
	Fault string `json:"fault,omitempty"`
}

// AwaitsUpgrade is the one Fault that ends by itself.
const AwaitsUpgrade = "it waits until every replica of the archiver has been upgraded"

// VolumeSource is the chart's volume, as a Source.
const VolumeSource = "file:///var/lib/podlapse"

// ImportWarning tells a reader that an answer may lack something. It is empty if nothing is still to come.
func ImportWarning(imports []Import) string {
	remaining, isKnown, isDone := 0, true, true
	for _, i := range imports {
		remaining += i.Remaining
		isKnown = isKnown && !i.Counting && i.Fault == ""
		isDone = isDone && i.IsDone()
	}
	const start = "the archive is importing older pods and runs, newest first"
	switch {
	case isDone:
		return ""
	case isKnown:
		return fmt.Sprintf("%s; still to come: %d", start, remaining)
	case remaining > 0:
		return fmt.Sprintf("%s; still to come: at least %d", start, remaining)
	}
	return start
}

// IsDone reports whether nothing more will come.
func (i Import) IsDone() bool { return i.Remaining == 0 && !i.Counting && i.Fault == "" }

// Volume is the space of a bucket that is a folder.
type Volume struct {
	SizeBytes int64 `json:"sizeBytes"`
	FreeBytes int64 `json:"freeBytes"`
	// Inodes is zero for a volume that has no limit on its files.
	Inodes     int64 `json:"inodes,omitempty"`
	FreeInodes int64 `json:"freeInodes,omitempty"`
	// OverShare names the namespaces whose pods wait for room.
	OverShare []string `json:"overShare,omitempty"`
	// Archive is measured only once the volume is half full. The rest of what is taken belongs to others, as on a hostPath.
	Archive *Footprint `json:"archive,omitempty"`
}

// Footprint is what this cluster's archive takes of a volume.
type Footprint struct {
	Bytes int64 `json:"bytes"`
	Files int64 `json:"files"`
}

// FreePart is that of the bytes or of the inodes, whichever run out first.
func (v *Volume) FreePart() float64 {
	part := v.freePartOfBytes()
	if v.Inodes == 0 {
		return part
	}
	return min(part, float64(v.FreeInodes)/float64(v.Inodes))
}

// IsShorterOfInodes reports whether those run out before the bytes.
func (v *Volume) IsShorterOfInodes() bool { return v.FreePart() < v.freePartOfBytes() }

func (v *Volume) freePartOfBytes() float64 {
	return float64(v.FreeBytes) / float64(max(v.SizeBytes, 1))
}

// Alerting is how the alerts on failed runs are doing. Only the replica that sends them has any that are Open.
type Alerting struct {
	Open int `json:"open"`
	// OverLimit counts the failures that have no alert, since their workload or namespace has too many.
	OverLimit     int            `json:"overLimit,omitempty"`
	Alertmanagers []Alertmanager `json:"alertmanagers"`
}

// Alertmanager is one of the addresses that get each alert.
type Alertmanager struct {
	// URL has no user or password.
	URL string `json:"url,omitempty"`
	// Fault is why the last request failed.
	Fault string `json:"fault,omitempty"`
	// Queued counts the alerts that it has yet to take, and BehindSeconds is for how long there have been any.
	Queued        int `json:"queued"`
	BehindSeconds int `json:"behindSeconds"`
}

package api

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
}

// Volume is the space of a bucket that is a folder.
type Volume struct {
	SizeBytes int64 `json:"sizeBytes"`
	FreeBytes int64 `json:"freeBytes"`
	// Inodes is zero for a volume that has no limit on its files.
	Inodes     int64 `json:"inodes,omitempty"`
	FreeInodes int64 `json:"freeInodes,omitempty"`
	// OverShare names the namespaces whose pods wait for room.
	OverShare []string `json:"overShare,omitempty"`
}

// FreePart is that of the bytes or of the inodes, whichever run out first.
func (v *Volume) FreePart() float64 {
	part := float64(v.FreeBytes) / float64(max(v.SizeBytes, 1))
	if v.Inodes == 0 {
		return part
	}
	return min(part, float64(v.FreeInodes)/float64(v.Inodes))
}

package archiver

import (
	"podlapse.io/podlapse/reaper/archiver/cluster"
	"podlapse.io/podlapse/reaper/archiver/importer"
	"podlapse.io/podlapse/reaper/archiver/metrics"
)

func newImporter(config Config, mayHaveEarlierReplica func() bool, m *metrics.Metrics) *importer.Importer {
	return importer.New(importer.Config{
		Store: config.Store, Place: config.Place, Sources: config.ImportFrom, Cluster: cluster.Cluster{Client: config.Client},
		Retention: config.Retention, MayHaveEarlierReplica: mayHaveEarlierReplica, Scratch: config.Scratch,
		Clock: config.Clock, Log: config.Log,
		Failed: func(what string, err error) {
			m.CountFailure(err)
			config.Log.Warn(what, "error", err)
		},
	})
}

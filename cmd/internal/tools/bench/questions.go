package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	bucket "podlapse.io/podlapse/reaper/archive/store"
)

const (
	bucketDelay = 30 * time.Millisecond
	week        = 7 * 24 * time.Hour
	teams       = 300
	podsOfATeam = 14
)

// questions times history and report on S3, in round trips to the bucket.
func (b *bench) questions(ctx context.Context) error {
	return b.withArchive(ctx, func(a *archiveBench, ctx context.Context) error {
		dir, err := os.MkdirTemp("", "podlapse-s3-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		server, stop, err := archiving.StartS3(ctx, dir)
		if err != nil {
			return err
		}
		err = a.fillS3(ctx, server)
		if err == nil {
			err = a.ask(ctx, server)
		}
		_ = stop() // It is killed.
		return err
	})
}

func aWeekOf(namespace string, pods int) filling {
	return filling{namespace: namespace, pods: pods, every: week / time.Duration(pods+1)}
}

// fillS3 leaves "few" as an earlier release would have, with no listings. Of "many" it sends only what a report reads.
func (a *archiveBench) fillS3(ctx context.Context, server *url.URL) error {
	if err := a.fill(ctx, aWeekOf("many", 10*smallArchive)); err != nil {
		return err
	}
	folder, err := bucket.Open(ctx, "file://"+a.rig.Dir)
	if err != nil {
		return err
	}
	err = errors.Join(folder.CompactAll(ctx), a.fill(ctx, aWeekOf("few", smallArchive)))
	for i := range teams {
		err = errors.Join(err, a.fill(ctx, aWeekOf(fmt.Sprint("team-", i), podsOfATeam)))
	}
	if err != nil {
		return err
	}
	const recentPods = 10 * smallArchive / (7 * 24) * 3
	recent := time.Now().UTC().Add(-2 * time.Hour).Format("2006-01-02/15")
	hours := sets.New[string]()
	return upload(ctx, a.rig.Dir, server, func(key string) bool {
		parts := strings.SplitN(key, "/", 5)
		switch {
		case parts[1] != "many" || parts[3] == "listings":
			return true
		case parts[3] == "pods":
			return parts[4] < podName(recentPods)
		}
		isFirst := !hours.Has(path.Dir(key))
		hours.Insert(path.Dir(key))
		return isFirst || parts[4] > recent
	})
}

func upload(ctx context.Context, dir string, server *url.URL, wanted func(key string) bool) error {
	var puts errgroup.Group
	puts.SetLimit(8)
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 8}}
	err := fs.WalkDir(os.DirFS(dir), "v1", func(key string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !wanted(key) {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, key))
		puts.Go(func() error { return send(ctx, client, http.MethodPut, server.JoinPath("logs", key).String(), data) })
		return err
	})
	return errors.Join(err, puts.Wait())
}

func send(ctx context.Context, client *http.Client, method, target string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, method, target, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s %s: %s", method, target, response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

func delayed(server *url.URL) *httptest.Server {
	// It leaves the Host as it is, which the signature covers.
	proxy := httputil.NewSingleHostReverseProxy(server)
	proxy.Transport = &http.Transport{MaxIdleConnsPerHost: 256}
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(bucketDelay)
		proxy.ServeHTTP(w, r)
	}))
}

func (a *archiveBench) ask(ctx context.Context, server *url.URL) error {
	front := delayed(server)
	defer front.Close()
	roundTrip := func() (float64, error) {
		begun := time.Now()
		err := send(ctx, front.Client(), http.MethodGet, front.URL+"/logs?list-type=2&delimiter=/", nil)
		return time.Since(begun).Seconds(), err
	}
	process, err := harness.Start(ctx, a.archiverCommand("--retention=never", archiving.S3Flag(front.URL, "")))
	if err != nil {
		return err
	}
	defer process.Stop()
	cold, err := a.reading("report -n few")()
	if err != nil {
		return err
	}
	took, err := alternate(a.rounds, roundTrip, a.reading("history -A --limit 10"), a.reading("report -n few"), a.reading("report -n many"))
	if err != nil {
		return err
	}
	notef("a round trip %.0f ms; history %.2f s; reports %.2f s and %.2f s",
		1e3*median(took[0]), median(took[1]), median(took[2]), median(took[3]))
	a.report.atMost("questions: history -A --limit 10 over 300 namespaces, round trips", medianRatio(took[1], took[0]), 70)
	a.report.atMost("questions: report on 10,000 pods, round trips", medianRatio(took[2], took[0]), 70)
	a.report.atMost("questions: report on 100,000 pods, round trips", medianRatio(took[3], took[0]), 3*70)
	a.report.figure("questions: report on 100,000 pods / on 10,000", medianRatio(took[3], took[2]))
	a.report.figure("questions: the first report on 10,000 pods with no listings, round trips", cold/median(took[0]))
	used, err := residentOf(process.Pid)
	a.report.figure("questions: the archiver's peak memory, MiB", used.peak)
	return err
}

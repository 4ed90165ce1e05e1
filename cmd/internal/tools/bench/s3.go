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
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/standin"
	"podlapse.io/podlapse/reaper/archive"
	archivestore "podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
)

const bucketDelay = 30 * time.Millisecond

// distantS3 is an S3 server behind a proxy that delays each request, and counts them.
type distantS3 struct {
	server *url.URL
	front  *httptest.Server

	puts, lists, gets, deletes atomic.Int64
	// indexPuts counts those of the puts that are of the journal or a listing, and copyGets those of the gets that are of a copy.
	indexPuts, copyGets atomic.Int64
	// refusesSweeps keeps an archiver from dropping the rows of copies that were not uploaded.
	refusesSweeps atomic.Bool
}

func withS3(ctx context.Context, run func(*distantS3) error) error {
	dir, err := os.MkdirTemp("", "podlapse-s3-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	server, stop, err := archiving.StartS3(ctx, dir)
	if err != nil {
		return err
	}
	s := &distantS3{server: server}
	// It leaves the Host as it is, which the signature covers.
	proxy := httputil.NewSingleHostReverseProxy(server)
	proxy.Transport = &http.Transport{MaxIdleConnsPerHost: 256}
	s.front = httptest.NewServer(s.delaying(proxy))
	// The server makes room for its first object, which no measure should wait for.
	err = harness.Await(ctx, func() error {
		return send(ctx, s.front.Client(), http.MethodPut, server.JoinPath("logs", "first").String(), []byte("x"))
	})
	if err == nil {
		err = run(s)
	}
	standin.Close(s.front)
	_ = stop() // It is killed.
	return err
}

func (s *distantS3) delaying(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(bucketDelay)
		query := r.URL.Query()
		isWalk := query.Has("list-type") && !query.Has("delimiter")
		isOfLedger := strings.Contains(query.Get("prefix"), "/ledger/")
		switch {
		case isWalk && !isOfLedger && s.refusesSweeps.Load():
			http.Error(w, "<Error><Code>AccessDenied</Code></Error>", http.StatusForbidden)
			return
		case query.Has("list-type"):
			s.lists.Add(1)
		case r.Method == http.MethodPut, r.Method == http.MethodPost:
			s.puts.Add(1)
			if strings.Contains(r.URL.Path, "/journal/") || strings.Contains(r.URL.Path, "/listings/") {
				s.indexPuts.Add(1)
			}
		case r.Method == http.MethodDelete:
			s.deletes.Add(1)
		default:
			s.gets.Add(1)
			if strings.Contains(r.URL.Path, "/copies/") {
				s.copyGets.Add(1)
			}
		}
		next.ServeHTTP(w, r)
	}
}

// s3Requests are those of some time, by their kind.
type s3Requests struct{ puts, indexPuts, lists, gets, deletes int64 }

// takeRequests returns those since the last call.
func (s *distantS3) takeRequests() s3Requests {
	return s3Requests{
		puts: s.puts.Swap(0), indexPuts: s.indexPuts.Swap(0), lists: s.lists.Swap(0), gets: s.gets.Swap(0), deletes: s.deletes.Swap(0),
	}
}

func (r s3Requests) all() float64 { return float64(r.puts + r.lists + r.gets + r.deletes) }

func (r s3Requests) String() string {
	return fmt.Sprintf("%d writes (%d of the index), %d lists, %d reads and %d deletes", r.puts, r.indexPuts, r.lists, r.gets, r.deletes)
}

func (s *distantS3) flag() string { return archiving.S3Flag(s.front.URL, "") }

// bucket gives this process static keys.
func (s *distantS3) bucket(ctx context.Context) (bucket.Bucket, error) {
	for _, setting := range archiving.S3Env() {
		name, value, _ := strings.Cut(setting, "=")
		if err := os.Setenv(name, value); err != nil {
			return nil, err
		}
	}
	return bucket.Open(ctx, strings.TrimPrefix(s.flag(), "--bucket="))
}

func (s *distantS3) open(ctx context.Context) (*archivestore.Store, error) {
	b, err := s.bucket(ctx)
	if err != nil {
		return nil, err
	}
	return archivestore.New(b, clusterID, time.Now), nil
}

// roundTrip times one small request.
func (s *distantS3) roundTrip(ctx context.Context) (float64, error) {
	begun := time.Now()
	err := send(ctx, s.front.Client(), http.MethodGet, s.front.URL+"/logs?list-type=2&delimiter=/", nil)
	return time.Since(begun).Seconds(), err
}

// upload copies some of a folder's archive, with no delay. It tries again after an error, as an SDK does.
func (s *distantS3) upload(ctx context.Context, dir string, wanted func(key string) bool) error {
	var puts errgroup.Group
	puts.SetLimit(8)
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 8}}
	err := fs.WalkDir(os.DirFS(dir), path.Clean(archive.Root), func(key string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !wanted(key) {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, key))
		put := func() error { return send(ctx, client, http.MethodPut, s.server.JoinPath("logs", key).String(), data) }
		puts.Go(func() error { return harness.Await(ctx, put) })
		return err
	})
	return errors.Join(err, puts.Wait())
}

func anyKey(string) bool { return true }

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

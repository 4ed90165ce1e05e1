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
	"podlapse.io/podlapse/reaper/archive"
	archivestore "podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
)

const bucketDelay = 30 * time.Millisecond

// distantS3 is an S3 server behind a proxy that delays each request, and counts them.
type distantS3 struct {
	server *url.URL
	front  *httptest.Server

	puts, lists, gets atomic.Int64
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
	s.front.Close()
	_ = stop() // It is killed.
	return err
}

func (s *distantS3) delaying(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(bucketDelay)
		query := r.URL.Query()
		switch {
		case query.Has("list-type") && !query.Has("delimiter") && s.refusesSweeps.Load():
			http.Error(w, "<Error><Code>AccessDenied</Code></Error>", http.StatusForbidden)
			return
		case query.Has("list-type"):
			s.lists.Add(1)
		case r.Method == http.MethodPut, r.Method == http.MethodPost:
			s.puts.Add(1)
		case r.Method != http.MethodDelete:
			s.gets.Add(1)
		}
		next.ServeHTTP(w, r)
	}
}

func (s *distantS3) flag() string { return archiving.S3Flag(s.front.URL, "") }

// open gives this process static keys.
func (s *distantS3) open(ctx context.Context) (*archivestore.Store, error) {
	for _, setting := range archiving.S3Env() {
		name, value, _ := strings.Cut(setting, "=")
		if err := os.Setenv(name, value); err != nil {
			return nil, err
		}
	}
	b, err := bucket.Open(ctx, strings.TrimPrefix(s.flag(), "--bucket="))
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

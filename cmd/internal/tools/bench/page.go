package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
)

// longestLog is the archiver's own limit, so the log is cut to just that.
const longestLog = 256 << 20

// pageBench reads pages from "podlapse ui".
type pageBench struct {
	*archiveBench
	served *harness.Page
	client *http.Client
	// bytes is the size of the latest page.
	bytes int
}

// page times the pages of a large namespace and of a large log.
func (b *bench) page(ctx context.Context) error {
	return b.withArchive(ctx, func(a *archiveBench, ctx context.Context) error {
		if err := errors.Join(a.fill(ctx, aWeekOf("week", smallArchive)), a.saveLogs(ctx)); err != nil {
			return err
		}
		archiver, err := harness.Start(ctx, a.archiverCommand("--retention=never"))
		if err != nil {
			return err
		}
		defer archiver.Stop()
		if err := awaitIdle(ctx, archiver); err != nil {
			return err
		}
		p := &pageBench{archiveBench: a}
		p.served, err = harness.StartPage(a.command(a.Kubeconfig, a.rig.ReaderArgs("ui", "--port=0")...))
		if err != nil {
			return err
		}
		p.client, err = p.served.Client()
		if err == nil {
			// The follow comes first, since the other pages raise the peak of memory.
			err = errors.Join(p.follow(ctx), p.measure(archiver))
		}
		return errors.Join(err, p.served.Stop())
	})
}

// saveLogs has an archiver of its own save a small log and a large one, as pods 0 and 1.
func (a *archiveBench) saveLogs(ctx context.Context) error {
	logs := map[string]string{podName(0): buildLog(smallLog), podName(1): buildLog(longestLog * 11 / 10)}
	a.rig.Logs.Serve(func(w http.ResponseWriter, r kubelet.LogRequest) { r.Answer(w, logs[r.Pod]) })
	if err := a.store.addPods(ctx, a.store.finished, 0, len(logs), archivedPolicy()); err != nil {
		return err
	}
	archiver, err := harness.Start(ctx, a.archiverCommand("--retention=never"))
	if err != nil {
		return err
	}
	defer archiver.Stop()
	err = harness.Await(ctx, func() error {
		if cut, err := archiver.Metric(`podlapse_archive_logs_total{state="cut"}`); cut == 0 {
			return errors.Join(errors.New("the large log has not been saved"), err)
		}
		return nil
	})
	return errors.Join(err, awaitSaved(ctx, archiver, 1), a.store.removePods(ctx))
}

// opening times a page, which must have some text in it.
func (p *pageBench) opening(path, wanted string) func() (float64, error) {
	return func() (float64, error) {
		begun := time.Now()
		response, err := p.client.Get(p.served.Base + path)
		if err != nil {
			return 0, err
		}
		defer response.Body.Close()
		page, err := io.ReadAll(response.Body)
		took := time.Since(begun).Seconds()
		p.bytes = len(page)
		if !strings.Contains(string(page), wanted) {
			return 0, errors.Join(fmt.Errorf("%s lacks %q: %.3000s", path, wanted, page), err)
		}
		return took, err
	}
}

func (p *pageBench) measure(archiver *harness.Process) error {
	took, err := alternate(searches, p.reading("report -n week"), p.opening("/ns/week", "CronJob/nightly-"))
	if err != nil {
		return err
	}
	notef("report %.0f ms, and the page %.0f ms", 1e3*median(took[0]), 1e3*median(took[1]))
	p.report.atMost("page: a namespace of 10,000 pods / report", medianRatio(took[1], took[0]), 1.5)
	p.report.atMost("page: a namespace of 10,000 pods, kB", float64(p.bytes)/1e3, 300)

	pod, line := "/ns/"+namespace+"/pod/", "compiled example.com"
	took, err = alternate(searches,
		p.opening(pod+podName(0), line), p.opening(pod+podName(1), line), p.opening(pod+podName(1)+"?line=1000000", "marked"))
	if err != nil {
		return err
	}
	notef("a small log %.0f ms, a large one %.0f ms, a line in it %.0f ms", 1e3*median(took[0]), 1e3*median(took[1]), 1e3*median(took[2]))
	p.report.atMost("page: a log of 256 MiB / one of 20 kB", medianRatio(took[1], took[0]), 3)
	p.report.atMost("page: a line in its middle / a log of 20 kB", medianRatio(took[2], took[0]), 3)
	for _, path := range []string{"?q=package399", "/log"} {
		if _, err := p.opening(pod+podName(1)+path, "package399")(); err != nil {
			return err
		}
	}
	ofPage, pageErr := residentOf(p.served.Pid)
	ofArchiver, archiverErr := residentOf(archiver.Pid)
	p.report.atMost("page: the peak memory of podlapse ui, MiB", ofPage.peak, 128)
	p.report.atMost("page: the archiver's peak memory, MiB", ofArchiver.peak, 128)
	return errors.Join(pageErr, archiverErr)
}

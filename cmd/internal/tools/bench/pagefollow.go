package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
	"podlapse.io/podlapse/reaper/stamp"
)

// A followed log prints 200 lines a second.
const (
	linesInAMinute = 200 * 60
	linesInAnHour  = 60 * linesInAMinute
)

// follow has the page pass on an hour's lines as fast as it can.
func (p *pageBench) follow(ctx context.Context) error {
	const pod = 2
	template := p.store.running.DeepCopy()
	template.Spec.NodeName = kubelet.LogNode
	if err := p.store.addPods(ctx, template, pod, pod+1, stamp.Policy{}); err != nil {
		return err
	}
	p.rig.Logs.Serve(printForAnHour)
	response, err := p.client.Get(p.served.Base + "/ns/" + namespace + "/pod/" + podName(pod) + "/follow?phase=running")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	begun := time.Now()
	var peaks []float64
	lines := 0
	events := bufio.NewScanner(response.Body)
	for lines < linesInAnHour && events.Scan() {
		if !bytes.Contains(events.Bytes(), []byte(`class="number"`)) {
			continue
		}
		lines++
		if lines == linesInAMinute || lines == linesInAnHour {
			memory, err := residentOf(p.served.Pid)
			if err != nil {
				return err
			}
			peaks = append(peaks, memory.peak)
		}
	}
	if lines < linesInAnHour {
		return errors.Join(fmt.Errorf("the page has passed on only %d lines", lines), events.Err())
	}
	notef("followed %.0f lines a second, in %.0f MiB and then %.0f", linesInAnHour/time.Since(begun).Seconds(), peaks[0], peaks[1])
	p.report.atMost("page: its memory after following an hour's lines / a minute's", peaks[1]/peaks[0], 1.1)
	return p.store.removePods(ctx)
}

func printForAnHour(w http.ResponseWriter, r kubelet.LogRequest) {
	if r.Previous {
		http.Error(w, "previous terminated container not found", http.StatusBadRequest)
		return
	}
	start := time.Now().UTC()
	text := bufio.NewWriter(w)
	for n := range linesInAnHour {
		at := start.Add(time.Duration(n) * time.Hour / linesInAnHour)
		fmt.Fprintf(text, "%s \x1b[32mok\x1b[0m compiled example.com/package%d\n", at.Format("2006-01-02T15:04:05.000000000Z"), n)
	}
	_ = text.Flush() // The reader counts the lines.
}

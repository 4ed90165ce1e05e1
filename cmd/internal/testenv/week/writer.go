package week

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/archive/failing"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
)

// Writer writes into a namespace's archive what the archiver would have, at any time in the past.
type Writer struct {
	store     *store.Store
	namespace *corev1.Namespace
}

// Open takes a folder as the bucket, the cluster's identity, and a namespace that has its UID.
func Open(ctx context.Context, dir, cluster string, namespace *corev1.Namespace) (*Writer, error) {
	folder, err := bucket.Open(ctx, "file://"+dir)
	if err != nil {
		return nil, err
	}
	return &Writer{store: store.New(folder, cluster, time.Now), namespace: namespace}, nil
}

// Entry is a pod or a run. Texts has what each of the record's Logs printed.
type Entry struct {
	*archive.Record
	Texts  []string
	Events []archive.Event
	// Tag is that of its images. It may be empty.
	Tag string
}

// pod has no containers for a run.
func (e Entry) pod() *corev1.Pod {
	pod := &corev1.Pod{}
	for _, log := range e.Logs {
		if !log.Previous {
			image := "example.com/" + log.Container + ":" + cmp.Or(e.Tag, "1.4")
			pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: log.Container, Image: image})
		}
	}
	return pod
}

// Add fills in what follows from the rest: the namespace, a UID, and each log's size and digest.
func (w *Writer) Add(ctx context.Context, e Entry) error {
	e.Version = archive.Version
	e.Namespace = w.namespace.Name
	e.NamespaceUID = w.namespace.UID
	e.UID = cmp.Or(e.UID, uuid.NewUUID())
	draft := w.store.NewDraft(e.Object(), &store.MemoryBuffer{})
	found := map[archive.Log]failing.Finding{}
	for i, text := range e.Texts {
		log := &e.Logs[i]
		e.DefaultContainer = cmp.Or(e.DefaultContainer, log.Container)
		if log.State == archive.NeverStarted || log.State == archive.Unavailable {
			continue
		}
		text = withTimes(text, log.StartedAt, log.FinishedAt)
		log.State = cmp.Or(log.State, archive.Saved)
		log.Size = int64(len(text))
		log.Digest = fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(text)))
		var packed bytes.Buffer
		compressor, _ := gzip.NewWriterLevel(&packed, gzip.StatelessCompression) // The level is valid.
		_, err := io.WriteString(compressor, text)
		if err := errors.Join(err, compressor.Close()); err != nil {
			return err
		}
		content := io.NewSectionReader(bytes.NewReader(packed.Bytes()), 0, int64(packed.Len()))
		if err := draft.AddLog(ctx, *log, content); err != nil {
			return err
		}
		found[*log], err = failing.FindInPacked(io.NewSectionReader(content, 0, content.Size()))
		if err != nil {
			return err
		}
	}
	if quoted, hasText := diagnose.QuotedAttempt(e.Record); hasText {
		diagnose.Quote(e.Record, quoted, found[quoted])
	}
	manifest, err := json.Marshal(e.pod())
	if err != nil {
		return err
	}
	saved, err := draft.Put(ctx, store.Contents{Record: e.Record, Manifest: manifest, Events: e.Events})
	if err != nil {
		return err
	}
	return w.store.Index(ctx, saved)
}

// withTimes spreads the lines evenly.
func withTimes(text string, from, to time.Time) string {
	step := to.Sub(from) / time.Duration(max(strings.Count(text, "\n"), 1))
	var timed strings.Builder
	for line := range strings.Lines(text) {
		from = from.Add(step)
		timed.WriteString(from.UTC().Format("2006-01-02T15:04:05.000000000Z ") + line)
	}
	return timed.String()
}

package store

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
)

func zipOf(t *testing.T, files map[string]string) []byte {
	var packed bytes.Buffer
	writer := zip.NewWriter(&packed)
	for name, text := range files {
		file, err := writer.Create(name)
		require.NoError(t, err)
		_, err = io.WriteString(file, text)
		require.NoError(t, err)
	}
	require.NoError(t, writer.Close())
	return packed.Bytes()
}

func gzipOf(t *testing.T, text string) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := io.WriteString(writer, text)
	require.NoError(t, errors.Join(err, writer.Close()))
	return packed.Bytes()
}

func TestACopyOfALaterFormatIsNeverRemoved(t *testing.T) {
	for name, files := range map[string]map[string]string{
		"a later container": {headerFile: `{"v":3,"savedAt":7}`},
		"a later record":    {headerFile: `{"v":2}`, recordFile: `{"v":2,"name":[]}`},
	} {
		r := newRig(t)
		later := r.saveUnindexed(Contents{Record: podOf("ci", 1)}, strings.Repeat("x", maxLogInside+1))
		r.memory.set(r.keyOf(later), zipOf(t, files))
		keys := r.keysButLedger()
		_, err := r.Find(t.Context(), later.Record.Object())
		require.ErrorIs(t, err, archive.ErrLaterFormat, name)
		assert.Equal(t, 1, r.search(api.Query{Name: "pod-1"}).Unreadable, name)

		r.replace(later, podOf("ci", 1), "text")
		assert.Equal(t, []string{"text"}, r.texts(r.find(later.Record)), name)
		r.own.Step(2 * retention)
		assert.Equal(t, 1, r.expireAfter(2*retention), name)
		r.sweep()
		assert.Zero(t, r.expireAfter(2*retention), name)
		assert.Equal(t, keys, r.keysButLedger(), name)
	}
}

func TestARowOfALaterRecordKeepsItsCopy(t *testing.T) {
	r := newRig(t)
	later := podOf("ci", 1)
	later.Version++
	r.save(later, "text")
	r.save(podOf("ci", 2), "text")
	assert.Equal(t, 1, r.expireAfter(2*retention))
	r.sweep()
	assert.Len(t, r.memory.keys("pod_pod-1_"), 1)
	assert.Equal(t, &Found{Unreadable: 1}, r.search(all))
}

func TestAnIndexOfALaterFormatStaysAsItIs(t *testing.T) {
	r := newRig(t)
	r.save(podOf("ci", 1))
	r.fold()
	r.save(podOf("ci", 2))
	keys := r.memory.keys(listingSuffix)
	require.Len(t, keys, 2)
	for _, key := range keys {
		r.memory.set(key, gzipOf(t, listingMagic+"\t3\t\nwho knows\n"))
	}
	r = r.replica("test")
	assert.Equal(t, &Found{Unreadable: 2}, r.search(all))
	r.sweep()
	r.expireAfter(2 * retention)
	assert.Equal(t, keys, r.memory.keys(listingSuffix))
}

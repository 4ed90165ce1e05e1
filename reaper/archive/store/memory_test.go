package store

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/archive/store/bucket"
)

// memory is a volume whose times, space and failures the test sets.
type memory struct {
	now   func() time.Time
	space bucket.Space
	// before may act ahead of a request, or fail it. It is set while no request runs.
	before func(verb, key string) error
	// landsAnyway lets a write that fails take effect.
	landsAnyway bool

	mu      sync.Mutex
	objects map[string]memoryObject
}

type memoryObject struct {
	data      []byte
	writtenAt time.Time
}

var errAway = errors.New("the bucket is away")

func (m *memory) admit(verb, key string) error {
	if m.before == nil {
		return nil
	}
	return m.before(verb, key)
}

func (m *memory) set(key string, data []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.objects[key] = memoryObject{data: data, writtenAt: m.now()}
}

func (m *memory) get(key string) (_ memoryObject, exists bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	object, exists := m.objects[key]
	return object, exists
}

func (m *memory) drop(key string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.objects, key)
}

// keys returns those that have a text in them, in order.
func (m *memory) keys(text string) []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.objects)), func(key string) bool { return !strings.Contains(key, text) })
}

func (m *memory) Put(_ context.Context, key string, content *io.SectionReader) error {
	refusal := m.admit("put", key)
	data := make([]byte, content.Size())
	_, err := io.ReadFull(content, data)
	if err == nil && (refusal == nil || m.landsAnyway) {
		m.set(key, data)
	}
	return errors.Join(refusal, err)
}

func (m *memory) Read(_ context.Context, key string, offset, length int64) (*bucket.Part, error) {
	if err := m.admit("read", key); err != nil {
		return nil, err
	}
	object, exists := m.get(key)
	if !exists {
		return nil, bucket.ErrAbsent
	}
	size := int64(len(object.data))
	if length < 0 {
		length = size - offset
	}
	content := io.NopCloser(io.NewSectionReader(bytes.NewReader(object.data), offset, length))
	return &bucket.Part{ReadCloser: content, Size: size, WrittenAt: object.writtenAt}, nil
}

func (m *memory) Remove(_ context.Context, key string) error {
	err := m.admit("remove", key)
	if err == nil {
		m.drop(key)
	}
	return err
}

func (m *memory) List(_ context.Context, prefix string, visit func(key string)) error {
	if err := m.admit("list", prefix); err != nil {
		return err
	}
	children := sets.New[string]()
	for _, key := range m.keys("") {
		if rest, isUnder := strings.CutPrefix(key, prefix); isUnder {
			children.Insert(prefix + strings.SplitAfterN(rest, "/", 2)[0])
		}
	}
	for key := range children {
		visit(key)
	}
	return nil
}

func (m *memory) Walk(_ context.Context, folder string, visit func(bucket.Listed)) error {
	if err := m.admit("walk", folder); err != nil {
		return err
	}
	for _, key := range m.keys("") {
		if object, exists := m.get(key); exists && strings.HasPrefix(key, folder) {
			visit(bucket.Listed{Key: key, Size: int64(len(object.data)), WrittenAt: object.writtenAt})
		}
	}
	return nil
}

func (*memory) Prune(sets.Set[string]) {}

func (m *memory) Space() (*bucket.Space, error) { return new(m.space), nil }

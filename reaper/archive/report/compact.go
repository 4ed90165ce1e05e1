package report

import (
	"encoding/hex"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// index is a place in a list. It counts from 1, so that zero is none.
type index int32

// chunkItems leaves room for the allocator's header, with which 512 would spill into the next size.
const chunkItems = 511

// list grows in chunks, since a slice holds its items twice while it grows.
type list[T any] struct {
	chunks []*[chunkItems]T
	last   index
}

func (l *list[T]) add(item T) index {
	if l.last%chunkItems == 0 {
		l.chunks = append(l.chunks, new([chunkItems]T))
	}
	l.last++
	*l.at(l.last) = item
	return l.last
}

func (l *list[T]) at(i index) *T { return &l.chunks[(i-1)/chunkItems][(i-1)%chunkItems] }

// table holds each value once. The zero value has the index zero.
type table[T comparable] struct {
	values  list[T]
	indexes map[T]index
}

func (t *table[T]) add(value T) (_ index, isNew bool) {
	var zero T
	if i, isKnown := t.indexes[value]; isKnown || value == zero {
		return i, false
	}
	if t.indexes == nil {
		t.indexes = map[T]index{}
	}
	t.indexes[value] = t.values.add(value)
	return t.values.last, true
}

func (t *table[T]) at(i index) (value T) {
	if i == 0 {
		return value
	}
	return *t.values.at(i)
}

// packUID turns the 36 characters of a UUID into 16 bytes. Any other UID stays as it is.
func packUID(uid types.UID) (_ string, isPacked bool) {
	packed, err := hex.DecodeString(strings.ReplaceAll(string(uid), "-", ""))
	if err != nil || len(packed) != 16 || unpackUID(string(packed)) != uid {
		return string(uid), false
	}
	return string(packed), true
}

func unpackUID(packed string) types.UID {
	return types.UID(fmt.Sprintf("%x-%x-%x-%x-%x", packed[:4], packed[4:6], packed[6:8], packed[8:10], packed[10:]))
}

// textBytes is what the allocator gives to a string, or a little more.
func textBytes(text string) int {
	const step = 16
	if len(text) > 256 {
		return len(text) * 5 / 4
	}
	return (len(text) + step - 1) / step * step
}

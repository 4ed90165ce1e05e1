package files

import "strings"

const (
	// A document shorter than this is read whole, so that its kind is known
	// before anything in it is visited.
	firstPartBytes = 64 << 10
	// A document this long that may yet be a list is taken for one. Attempts come
	// at doubling sizes, so one falls between this and MaxObjectBytes.
	assumeListBytes = MaxObjectBytes / 4
)

// document receives one document, whole or in parts. Each part looks like a list
// of its own: the first has the keys before "items", the last those after it.
type document struct {
	*visitor

	split   bool
	line    int
	list    header
	keys    keySet
	visited bool
	// waiting holds the items from the first one that needs the list's kind.
	waiting spool
}

// splits reports whether the document is a list, given its first size bytes.
func (d *document) splits(start fragment, size int64) bool {
	if d.split || start.isArray() {
		return true
	}
	h := headerOf(start)
	if !h.items.isArray() || h.kind != "" && !h.isList() {
		return false
	}
	inside := h.items.inside()
	first, _ := inside.cut()
	item := headerOf(first)
	return h.isList() || item.kind != "" && item.apiVersion != "" || size >= assumeListBytes
}

func (d *document) part(part fragment) error {
	if !d.split {
		d.split, d.line = true, part.Line
	}
	if part.isArray() {
		return d.items(part, &header{})
	}
	if err := d.addKeys(part); err != nil {
		return err
	}
	d.list.read(part)
	for item := range d.list.items.elements() {
		if err := d.item(item); err != nil {
			return err
		}
	}
	return nil
}

// addKeys finds the duplicates that no single part shows.
func (d *document) addKeys(part fragment) error {
	for key, value := range part.members() {
		if key != "items" && !d.keys.add([]byte(key)) {
			return duplicateKey(d.at(value), key)
		}
	}
	return nil
}

func (d *document) item(item fragment) error {
	h := headerOf(item)
	complete := h.kind != "" && h.apiVersion != ""
	listKnown := d.list.kind == "List" || d.list.kind != "" && d.list.apiVersion != ""
	if d.waiting.empty() && (complete || listKnown || item.isNull()) {
		d.visited = true
		return d.value(item, h, &d.list)
	}
	if err := d.waiting.add(item); err != nil {
		return d.at(item).errorf("cannot set items aside until the list's kind is known: %v; set TMPDIR to a folder with room", err)
	}
	return nil
}

// end takes the last part, or the whole document if it was not split.
func (d *document) end(last fragment) error {
	if !d.split {
		return d.value(last, headerOf(last), &header{})
	}
	if err := d.part(last); err != nil || last.isArray() {
		return err
	}
	switch {
	case strings.HasSuffix(d.list.kind, "List"):
		return d.visitWaiting()
	case d.list.kind != "":
		return Position{d.file, d.line}.errorf(`a %s is not a list, but its items were read as one; put "kind" before "items"`, excerpt(d.list.kind))
	case d.inFolder && !d.visited:
		return nil
	}
	return d.noListKind(d.line)
}

func (d *document) visitWaiting() error {
	for item, err := range d.waiting.all() {
		if err != nil {
			return Position{d.file, d.line}.errorf("cannot read back the list's items: %v", err)
		}
		if err := d.value(item, headerOf(item), &d.list); err != nil {
			return err
		}
	}
	return nil
}

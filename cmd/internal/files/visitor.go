package files

import "strings"

// visitor finds the objects in the values of one file.
type visitor struct {
	file string
	// inFolder excuses documents with no kind, such as a chart's values.yaml.
	inFolder bool
	visit    func(*Object) error
	// fault returns nil to go on past a value that is not an object.
	fault func(error) error
}

// header holds the members that say what a value is.
type header struct {
	apiVersion, kind string
	metadata, items  fragment
}

// read adds the members of value, which may be only a part of a document.
func (h *header) read(value fragment) {
	if value.isArray() {
		h.items = value
	}
	for key, member := range value.members() {
		switch {
		case key == "apiVersion":
			h.apiVersion = member.text()
		case key == "kind" && member.isString():
			h.kind = member.text()
		case key == "metadata":
			h.metadata = member
		case key == "items":
			h.items = member
		}
	}
}

func headerOf(value fragment) (h header) {
	h.read(value)
	return h
}

// isList asks for items too, since a custom kind may be called AccessList.
func (h *header) isList() bool {
	return h.kind == "List" || strings.HasSuffix(h.kind, "List") && h.items.JSON != nil
}

// inherit gives the items of a PodList their kind and apiVersion.
func (h *header) inherit(list *header) {
	kind, isList := strings.CutSuffix(list.kind, "List")
	if !isList || kind == "" {
		return
	}
	if h.kind == "" {
		h.kind = kind
	}
	if h.kind == kind && h.apiVersion == "" {
		h.apiVersion = list.apiVersion
	}
}

// value visits the objects in a document, or in an item of the given list.
func (v *visitor) value(value fragment, h header, list *header) error {
	h.inherit(list)
	switch {
	case value.isNull():
		return nil
	case value.isArray():
		return v.items(value, list)
	case !value.isObject() || h.kind == "":
		return v.fault(v.noKind(value, list))
	case !h.isList():
		return v.visit(newObject(v.at(value), &h, value))
	case !h.items.isArray() && !h.items.isNull():
		return v.at(h.items).errorf("items: %s; a %s needs a list here", describe(h.items), excerpt(h.kind))
	}
	return v.items(h.items, &h)
}

func (v *visitor) items(items fragment, list *header) error {
	for item := range items.elements() {
		if err := v.value(item, headerOf(item), list); err != nil {
			return err
		}
	}
	return nil
}

func (v *visitor) noKind(value fragment, list *header) error {
	switch {
	case v.inFolder && list.kind == "":
		return nil
	case !value.isObject():
		return v.at(value).errorf("%s, not a Kubernetes object; save objects with -o yaml or -o json", describe(value))
	case value.member("items").isArray():
		return v.noListKind(value.Line)
	}
	return v.at(value).errorf(`the object has no kind; add one, such as "kind: Pod"`)
}

// noListKind is how a truncated YAML dump shows, as kubectl writes kind last.
func (v *visitor) noListKind(line int) error {
	return Position{v.file, line}.errorf(`the document has items but no kind; add "kind: List", unless the file was cut short`)
}

func (v *visitor) at(value fragment) Position { return Position{v.file, value.Line} }

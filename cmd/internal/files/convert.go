package files

import (
	"bytes"

	"go.yaml.in/yaml/v3"
)

// converter turns the YAML of one document, part by part, into JSON.
type converter struct {
	file    string
	budget  *aliasBudget
	anchors anchors

	out       fragment
	line      int
	breaks    extraBreaks
	firstLine int
	expanded  int
}

// convert takes text that starts at the given line of the file.
func (c *converter) convert(text []byte, line int) (fragment, error) {
	c.budget.earn(len(text))
	if out, ok := convertBlock(text, line); ok {
		return out, nil
	}
	return c.convertAny(text, line)
}

func (c *converter) convertAny(text []byte, line int) (fragment, error) {
	prelude := c.anchors.prelude(text)
	root, err := parseYAML(prelude, text)
	if err != nil {
		return fragment{}, locate(err, prelude, text, Position{c.file, line})
	}
	c.firstLine, c.breaks, c.expanded = line, extraBreaksIn(text), 0
	c.line = c.at(root).Line
	c.out = fragment{JSON: make([]byte, 0, len(text)), Line: c.line}
	err = c.node(root, 0)
	return c.out, err
}

func (c *converter) at(n *yaml.Node) Position {
	return Position{c.file, c.firstLine + c.breaks.trueLine(n.Line-preludeLines-1)}
}

func (c *converter) write(b byte) { c.out.JSON = append(c.out.JSON, b) }

// advance adds line breaks until the output is at the node's line.
func (c *converter) advance(n *yaml.Node) {
	for line := c.at(n).Line; c.line < line; c.line++ {
		c.write('\n')
	}
}

func (c *converter) node(n *yaml.Node, depth int) error {
	c.advance(n)
	if n.Anchor == "" {
		return c.content(n, depth)
	}
	start := len(c.out.JSON)
	c.anchors.open(n.Anchor)
	if err := c.content(n, depth); err != nil {
		return err
	}
	if err := c.anchors.define(n.Anchor, c.out.JSON[start:], n.Value); err != nil {
		return c.at(n).wrap(err)
	}
	return nil
}

func (c *converter) content(n *yaml.Node, depth int) error {
	switch {
	case n.Kind == yaml.ScalarNode:
		return c.scalar(n)
	case n.Kind == yaml.AliasNode:
		return c.alias(n, depth)
	case depth >= MaxDepth:
		return c.at(n).wrap(errDepth)
	case n.Kind == yaml.SequenceNode:
		return c.sequence(n, depth+1)
	}
	return c.mapping(n, depth+1)
}

func (c *converter) scalar(n *yaml.Node) (err error) {
	start := len(c.out.JSON)
	if c.out.JSON, err = appendScalar(c.out.JSON, n); err != nil {
		return c.at(n).errorf("%v", err)
	}
	c.out.noteSpelling(c.line, c.out.JSON[start:], n.Value)
	return nil
}

func (c *converter) alias(n *yaml.Node, depth int) error {
	target := c.anchors.lookup(n.Value)
	c.expanded += len(target.json)
	switch {
	case target.json == nil:
		return c.at(n).errorf("the alias *%s is inside the value that it names", excerpt(n.Value))
	case c.expanded > MaxAliasBytes:
		return c.at(n).wrap(errAliasSize)
	case !c.budget.spend(len(target.json)):
		return c.at(n).wrap(errAliasRatio)
	case depth+target.depth > MaxDepth:
		return c.at(n).wrap(errDepth)
	}
	c.out.JSON = append(c.out.JSON, target.json...)
	c.out.noteSpelling(c.line, target.json, target.text)
	return nil
}

func (c *converter) sequence(n *yaml.Node, depth int) error {
	c.write('[')
	for i, element := range n.Content {
		if i > 0 {
			c.write(',')
		}
		if err := c.node(element, depth); err != nil {
			return err
		}
	}
	c.write(']')
	return nil
}

func (c *converter) mapping(n *yaml.Node, depth int) error {
	c.write('{')
	var keys keySet
	var merged []fragment
	for i := 0; i < len(n.Content); i += 2 {
		key, value := n.Content[i], n.Content[i+1]
		var err error
		if key.Tag == "!!merge" {
			merged, err = c.appendMerged(merged, value, depth)
		} else if err = c.key(key, &keys); err == nil {
			err = c.node(value, depth)
		}
		if err != nil {
			return err
		}
	}
	c.merge(merged, &keys)
	c.write('}')
	return nil
}

func (c *converter) key(n *yaml.Node, keys *keySet) error {
	if keys.count > 0 {
		c.write(',')
	}
	c.advance(n)
	start := len(c.out.JSON)
	if err := c.node(n, 0); err != nil {
		return err
	}
	switch key := (fragment{JSON: c.out.JSON[start:]}); {
	case key.isObject() || key.isArray():
		return c.at(n).errorf("a key must be text; if this is a template with {{ }}, render it first")
	case key.isNull():
		return c.at(n).errorf("a key must not be null; write it in quotes")
	case !key.isString():
		// kubectl turns the key 0x10 into "16", and yes into "true".
		c.out.JSON = appendQuoted(c.out.JSON[:start], string(key.JSON))
	}
	if key := unquote(c.out.JSON[start:]); !keys.add(key) {
		return duplicateKey(c.at(n), string(key))
	}
	c.write(':')
	return nil
}

// appendMerged converts the value of "<<" aside from the output.
func (c *converter) appendMerged(merged []fragment, n *yaml.Node, depth int) ([]fragment, error) {
	start, line := len(c.out.JSON), c.line
	if err := c.node(n, depth-1); err != nil {
		return nil, err
	}
	value := fragment{JSON: withoutBreaks(c.out.JSON[start:])}
	c.out.JSON, c.line = c.out.JSON[:start], line
	if !value.isArray() {
		value.JSON = bytes.Join([][]byte{{'['}, value.JSON, {']'}}, nil)
	}
	for source := range value.elements() {
		if !source.isObject() {
			return nil, c.at(n).errorf(`"<<" needs a mapping or a list of mappings, but %s`, describe(source))
		}
		merged = append(merged, source)
	}
	return merged, nil
}

// merge lets a mapping's own keys win, and then the earlier source.
func (c *converter) merge(sources []fragment, keys *keySet) {
	for _, source := range sources {
		for key, value := range source.members() {
			if !keys.add([]byte(key)) {
				continue
			}
			if keys.count > 1 {
				c.write(',')
			}
			c.out.JSON = append(append(appendQuoted(c.out.JSON, key), ':'), value.JSON...)
		}
	}
}

// attempt returns a converter whose anchors count only once it is adopted.
func (c *converter) attempt() *converter {
	return &converter{file: c.file, budget: c.budget, anchors: anchors{outer: c.anchors.named, bytes: c.anchors.bytes}}
}

func (c *converter) adopt(attempt *converter) {
	for name, value := range attempt.anchors.named {
		c.anchors.set(name, value)
	}
}

// Package files reads Kubernetes objects from files as people save them: YAML
// or JSON, in any Unicode encoding, one by one or in lists of any length.
//
// Both syntaxes are turned into JSON that keeps the line breaks of the file, so
// everything after parsing is written once and can still name a line.
package files

import (
	"errors"
	"io"
	"os"
	"slices"
)

const stdinPath = "-"

// Read visits every object in the paths, in order. "-" is stdin. A folder is
// read recursively: its .yaml, .yml and .json files, sorted, without hidden
// folders. A list is not visited, its items are.
//
// Objects are visited as they are read, so an error can follow some visits. An
// error from visit is returned unchanged.
func Read(paths []string, stdin io.Reader, visit func(*Object) error) error {
	return read(paths, stdin, visitor{visit: visit, fault: func(err error) error { return err }})
}

// ReadAll is Read for a checker: it reports a fault in a file and goes on, with
// the next object if it can and else with the next file.
func ReadAll(paths []string, stdin io.Reader, visit func(*Object) error, report func(*Error)) error {
	return read(paths, stdin, visitor{visit: visit, fault: func(err error) error {
		fault, ok := errors.AsType[*Error](err)
		if !ok {
			return err
		}
		report(fault)
		return nil
	}})
}

func read(paths []string, stdin io.Reader, v visitor) error {
	if i := slices.Index(paths, stdinPath); i >= 0 && slices.Contains(paths[i+1:], stdinPath) {
		return errors.New(`"-" is given twice, but stdin can be read only once`)
	}
	for _, path := range paths {
		if err := v.fault(readPath(path, stdin, v)); err != nil {
			return err
		}
	}
	return nil
}

func readPath(path string, stdin io.Reader, v visitor) error {
	if path == stdinPath {
		v.file = "stdin"
		return readStream(stdin, &v)
	}
	info, err := os.Stat(path)
	if err != nil {
		return fileError(path, err)
	}
	if !info.IsDir() {
		v.file = path
		return readFile(&v)
	}
	found, err := manifestsIn(path)
	if err != nil {
		return err
	}
	for _, file := range found {
		v.file, v.inFolder = file, true
		if err := v.fault(readFile(&v)); err != nil {
			return err
		}
	}
	return nil
}

func readFile(v *visitor) error {
	file, err := os.Open(v.file)
	if err != nil {
		return fileError(v.file, err)
	}
	defer file.Close()
	return readStream(file, v)
}

// readStream picks the syntax for each document anew, because people join
// files of both kinds.
func readStream(in io.Reader, v *visitor) error {
	if regularSize(in) > MaxFileBytes {
		return fileError(v.file, errFileSize)
	}
	src := newSource(v.file, utf8Reader(&cappedReader{in, MaxFileBytes, errFileSize}))
	aliases := &aliasBudget{}
	for {
		indent, found := src.nextDocument()
		if !found {
			return src.failure()
		}
		if err := readDocument(src, indent, aliases, v); err != nil {
			return err
		}
	}
}

func readDocument(src *source, indent []byte, aliases *aliasBudget, v *visitor) error {
	doc := &document{visitor: v}
	defer doc.waiting.close()
	if startsJSON(src) {
		return readJSON(src, doc)
	}
	return readYAML(src, indent, aliases, doc)
}

// regularSize is 0 for a pipe or device, whose size shows only by reading.
func regularSize(in io.Reader) int64 {
	if file, ok := in.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return info.Size()
		}
	}
	return 0
}

package explain

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"

	"github.com/klauspost/compress/gzip"
	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"podlapse.io/podlapse/cmd/internal/exit"
	"podlapse.io/podlapse/cmd/internal/files"
	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/archive/failing"
)

const logFlag = "log"

var (
	errBinary = errors.New("this is not text; if it is packed, unpack it first")
	errNoText = errors.New("the log has no text")
)

// bindLog adds --log, with which the command takes no argument and reads nothing but that log.
func (o *options) bindLog(cmd *cobra.Command) {
	path := cmd.Flags().String(logFlag, "", "Show the failing line of the log in this `file`, or of stdin with -. It needs no cluster")
	checkSubject, explainSubject := cmd.Args, cmd.RunE
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed(logFlag) {
			return o.checkLog(*path, args)
		}
		return checkSubject(cmd, args)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed(logFlag) {
			return o.explainLog(cmd, *path)
		}
		return explainSubject(cmd, args)
	}
}

func (o *options) checkLog(path string, args []string) error {
	switch {
	case path == "":
		return exit.Usagef("--log needs a file, or - for stdin")
	case len(args) > 0:
		return exit.Usagef("--log explains one file, and no pod or run; leave out %q", args[0])
	case len(o.preview.Files) > 0:
		return exit.Usagef("--log reads a log, and -f reads objects; use one of them")
	case o.uid != "":
		return exit.Usagef("--uid picks a pod or a run, and --log explains neither; use one of them")
	}
	return nil
}

func (o *options) explainLog(cmd *cobra.Command, path string) error {
	found, err := findInFile(path, cmd.InOrStdin())
	if err != nil {
		return logError(path, err)
	}
	if o.format.Structured() {
		return output.Write(cmd.OutOrStdout(), o.format, found)
	}
	printer{w: cmd.OutOrStdout()}.printFinding(found)
	return nil
}

func findInFile(path string, stdin io.Reader) (failing.Finding, error) {
	if path == "-" {
		return findInText(stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return failing.Finding{}, err
	}
	defer file.Close()
	return findInText(file)
}

func findInText(saved io.Reader) (failing.Finding, error) {
	unpacked, err := unpack(bufio.NewReader(saved))
	if err != nil {
		return failing.Finding{}, err
	}
	text := bufio.NewReader(transform.NewReader(unpacked, unicode.BOMOverride(transform.Nop)))
	if err := checkIsText(text); err != nil {
		return failing.Finding{}, err
	}
	found, err := failing.Find(text)
	if err == nil && found.Signature == "" {
		return found, errNoText
	}
	return found, err
}

// unpack takes gzip too, as the archive stores a log.
func unpack(saved *bufio.Reader) (io.Reader, error) {
	start, err := saved.Peek(saved.Size())
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case http.DetectContentType(start) == "application/x-gzip":
		return gzip.NewReader(saved)
	}
	return saved, nil
}

func checkIsText(text *bufio.Reader) error {
	// A program may print a few zero bytes, and a log that was truncated while it was open starts with many.
	const strayZeros = 4
	start, err := text.Peek(text.Size())
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case bytes.Count(bytes.TrimLeft(start, "\x00"), []byte{0}) > strayZeros:
		return errBinary
	}
	return nil
}

// logError names the file once, and leaves out the system call.
func logError(path string, err error) error {
	if path == "-" {
		path = "stdin"
	}
	if ofPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = ofPath.Err
	}
	return &files.Error{Position: files.Position{File: path}, Cause: err}
}

func (p printer) printFinding(found failing.Finding) {
	if found.Line == nil {
		fmt.Fprint(p.w, "No line stands out. The log ends with:\n\n")
	} else {
		fmt.Fprintf(p.w, "The failing line is line %d:\n\n", found.Line.Number)
	}
	p.printExcerpt(found.Excerpt, found.Line)
	fmt.Fprintln(p.w)
	p.line("Signature", found.Signature)
}

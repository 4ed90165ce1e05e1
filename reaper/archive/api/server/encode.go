package server

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/logtext"
	"podlapse.io/podlapse/reaper/archive/report"
)

// encode writes an answer as one line of JSON. A long one goes item by item, since its text would take more memory than it does.
func encode(w io.Writer, answer any) error {
	switch a := answer.(type) {
	case *api.Records:
		return encodeItems(w, "items", a.Items, func(items []*archive.Record) any {
			frame := *a
			frame.Items = items
			return frame
		})
	case *report.Report:
		return encodeReport(w, *a)
	case *logtext.Excerpt:
		return encodeItems(w, "lines", a.Lines, func(lines []logtext.Line) any {
			frame := *a
			frame.Lines = lines
			return frame
		})
	case api.GrepReply:
		if a.Found == nil {
			break
		}
		return encodeItems(w, "lines", a.Found.Lines, func(lines []logtext.FoundLine) any {
			frame := *a.Found
			frame.Lines = lines
			return api.GrepReply{Found: &frame}
		})
	}
	return json.NewEncoder(w).Encode(answer)
}

// encodeReport goes item by item through the one list that may be long.
func encodeReport(w io.Writer, frame report.Report) error {
	switch frame.By {
	case report.BySignature:
		return encodeItems(w, "signatures", frame.Signatures, func(rows []*report.SignatureRow) any {
			frame.Signatures = rows
			return frame
		})
	case report.ByNode:
		return encodeItems(w, "nodes", frame.Nodes, func(rows []*report.NodeRow) any {
			frame.Nodes = rows
			return frame
		})
	}
	return encodeItems(w, "items", frame.Items, func(rows []*report.Row) any {
		frame.Items = rows
		return frame
	})
}

// encodeItems writes the answer that with makes of some items, whose list is called field.
func encodeItems[T any](w io.Writer, field string, items []T, with func([]T) any) error {
	const few = 4
	if len(items) <= few {
		return json.NewEncoder(w).Encode(with(items))
	}
	before, after, err := around(field, with)
	if err != nil {
		return err
	}
	// The writer remembers its first error.
	out := bufio.NewWriterSize(w, progressBytes)
	_, _ = out.Write(before)
	for i, item := range items {
		text, err := json.Marshal(item)
		if err != nil {
			return err
		}
		if i > 0 {
			_ = out.WriteByte(',')
		}
		if _, err := out.Write(text); err != nil {
			return err
		}
	}
	_, _ = out.Write(after)
	return out.Flush()
}

// around returns the text on either side of an answer's items. It finds their place by a stand-in.
func around[T any](field string, with func([]T) any) (before, after []byte, _ error) {
	standIn := make([]T, 1)
	list, err := json.Marshal(standIn)
	if err != nil {
		return nil, nil, err
	}
	whole, err := json.Marshal(with(standIn))
	if err != nil {
		return nil, nil, err
	}
	before, after, found := bytes.Cut(whole, fmt.Appendf(nil, "%q:%s", field, list))
	if !found {
		return nil, nil, fmt.Errorf("the answer has no list %q", field)
	}
	return fmt.Appendf(nil, "%s%q:[", before, field), fmt.Appendf(nil, "]%s\n", after), nil
}

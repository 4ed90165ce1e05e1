package archive

// Line is a quotation from a log, as it is seen. Number counts from 1.
type Line struct {
	Number int    `json:"number"`
	Text   string `json:"text"`
}

// FailingLine is the line of the culprit's log that says what went wrong. It is log text, and takes the right to read that.
type FailingLine struct {
	Line
	// Attempt is set if the line is from an earlier one than the culprit's, which printed nothing.
	Attempt int32 `json:"attempt,omitempty"`
}

// Bytes is about the memory that it takes, which is none for nil.
func (l *FailingLine) Bytes() int {
	if l == nil {
		return 0
	}
	return 48 + len(l.Text)
}

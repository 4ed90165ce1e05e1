package ui

import (
	"regexp"
	"strings"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/util/duration"
)

// took is empty for what has not ended.
func took(from, to time.Time) string {
	if from.IsZero() || to.IsZero() {
		return ""
	}
	return duration.HumanDuration(max(to.Sub(from), 0))
}

// brief takes the middle out of a text that is too long for a list, since its end often has the reason. It cuts between words.
func brief(text string) string {
	const start, end, longestWord = 170, 110, 40
	characters := []rune(text)
	if len(characters) <= start+end+longestWord {
		return text
	}
	head, tail := string(characters[:start]), string(characters[len(characters)-end:])
	if i := strings.LastIndexFunc(head, unicode.IsSpace); i >= 0 && len(head)-i < longestWord {
		head = head[:i]
	}
	if i := strings.IndexFunc(tail, unicode.IsSpace); i >= 0 && i < longestWord {
		tail = strings.TrimSpace(tail[i:])
	}
	return head + " […] " + tail
}

// phrase is some text, and then a time unless that is zero.
type phrase struct {
	Text string
	At   time.Time
}

var utcTime = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ`)

// withTimes finds those in a message of podlapse's own, so that they are shown in the reader's zone like all others.
func withTimes(message string) (phrases []phrase) {
	from := 0
	for _, match := range utcTime.FindAllStringIndex(message, -1) {
		at, err := time.Parse(time.RFC3339, message[match[0]:match[1]])
		if err == nil && !at.IsZero() {
			phrases = append(phrases, phrase{Text: message[from:match[0]], At: at})
			from = match[1]
		}
	}
	return append(phrases, phrase{Text: message[from:]})
}

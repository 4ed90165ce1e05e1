package diagnose

import (
	"regexp"
	"slices"
	"strings"

	"podlapse.io/podlapse/reaper/archive"
)

// maxCause is how many characters a cause may have, and maxName how many of those may name a task.
const (
	maxCause = 300
	maxName  = 80
)

func oneLine(text string) string {
	return archive.Shorten(strings.TrimSuffix(strings.Join(strings.Fields(text), " "), "."), maxCause)
}

func withDetail(what, detail string) string {
	if strings.TrimSpace(detail) == "" {
		return what
	}
	return what + ": " + detail
}

// wrapper matches a link in a chain of errors that only says who passed the error on.
var wrapper = regexp.MustCompile(`^(?i:rpc error|failed to |failed open|back-off |ErrImagePull|httpReadSeeker|unexpected status|` +
	`error response from daemon|error$|unable to pull|pull image err|(error )?(initializing source|reading manifest|pinging \w+ registry)|` +
	`copying system image|error pulling image|download failed after|(head|get|post) "?http|` +
	`OCI runtime|runc create failed|unable to start container|error during container init|container_linux\.go|\S+[/:@]\S+$)`)

// rpcCode comes before each error that a runtime has returned.
var rpcCode = regexp.MustCompile(`code = \w+ desc = `)

// reasonIn is a runtime's chain of errors from the first link that says what is wrong.
func reasonIn(chain string) string {
	// CRI-O tries an image that it could not pull as an artifact too.
	chain, _, _ = strings.Cut(chain, "; artifact err: ")
	chain = rpcCode.ReplaceAllLiteralString(chain, "")
	links := strings.Split(strings.TrimSuffix(chain, ": unknown"), ": ")
	first := slices.IndexFunc(links, func(link string) bool { return !wrapper.MatchString(link) })
	switch {
	case first >= 0:
		return strings.Join(links[first:], ": ")
	case strings.HasPrefix(chain, "Back-off") && len(links) == 1:
		return ""
	}
	// An address or a digest is no reason by itself.
	last := len(links) - 1
	if last > 0 && !strings.Contains(links[last], " ") {
		last--
	}
	return strings.Join(links[last:], ": ")
}

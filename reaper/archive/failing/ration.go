package failing

const (
	// freeCues are all followed up. After them only one in cueShare is, and the first few of each wording.
	freeCues   = 4000
	cueShare   = 1021
	perWording = 3
	// wordingBytes from a cue's start tell one wording from another.
	wordingBytes = 14
	wordings     = 2048
)

// ration bounds the work for a log in which most lines have a cue. It does not apply to the tail.
type ration struct {
	cues     int
	followed [wordings]uint8
}

// allows takes the text from a cue on.
func (r *ration) allows(text []byte) bool {
	r.cues++
	if r.cues <= freeCues || r.cues%cueShare == 0 {
		return true
	}
	followed := &r.followed[wordingOf(text)%wordings]
	if *followed == perWording {
		return false
	}
	*followed++
	return true
}

// wordingOf is a hash that ends before a number, and with the line.
func wordingOf(text []byte) (hash uint32) {
	for _, b := range text[:min(len(text), wordingBytes)] {
		if b == '\n' || isDigit(b) {
			break
		}
		hash = hash*31 + uint32(b)
	}
	return hash
}

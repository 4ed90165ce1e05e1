package failing

const (
	// A line costs one, and one more for each costBytes.
	costBytes = 256
	// Each line with a cue is judged until freeCost is spent. Then only the first few of each wording are, and one line in lineShare.
	freeCost   = 1500
	perWording = 2
	lineShare  = 4093
	// After freeCost or freeWindows, only the strong cues are looked for.
	freeWindows = 32
	// A wording has wordingBytes from a cue's start. Those with the same opening, such as "error_", share perOpening counters,
	// so that they cannot use up those of "panic:".
	wordingBytes = 16
	openingBytes = 6
	perOpening   = 127
	counters     = 8192
)

// ration bounds the work for a log in which many lines have a cue. It does not apply to the tail.
type ration struct {
	spent, lines, windows int
	judged                [counters]uint8
}

// cues are those that are worth looking for.
func (r *ration) cues() *cueIndex {
	if r.spent < freeCost && r.windows < freeWindows {
		return allCues()
	}
	return strongCues()
}

// allows takes the rest of a line, from a cue on.
func (r *ration) allows(rest []byte) bool {
	r.lines++
	if r.spent < freeCost || r.lines%lineShare == 0 {
		return true
	}
	judged := &r.judged[counterOf(rest)]
	if *judged == perWording {
		return false
	}
	*judged++
	return true
}

func (r *ration) charge(l line) { r.spent += 1 + len(l.whole())/costBytes }

// counterOf ignores what follows a digit.
func counterOf(rest []byte) uint32 {
	var opening, wording uint32
	for i, b := range rest[:min(len(rest), wordingBytes)] {
		if isDigit(b) {
			break
		}
		wording = wording*31 + uint32(b)
		if i < openingBytes {
			opening = wording
		}
	}
	return (opening*perOpening + wording%perOpening) % counters
}

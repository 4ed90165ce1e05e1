package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
)

// mixedLog makes up lines whose lengths are spread as in real CI logs: half are under 60 bytes, a tenth
// are nearly empty, and a few have thousands. They compress about as those do.
type mixedLog struct {
	random *rand.Rand
	words  []string
	// phrases come again, with other numbers.
	phrases []string
	pick    *rand.Zipf
}

func newMixedLog(seed uint64) *mixedLog {
	m := &mixedLog{random: rand.New(rand.NewPCG(seed, 2))}
	for range 3000 {
		word := make([]byte, 2+m.random.IntN(8))
		for i := range word {
			word[i] = "etaoinsrlcdupmgh"[m.random.IntN(16)]
		}
		m.words = append(m.words, string(word))
	}
	m.pick = rand.NewZipf(m.random, 1.2, 2, uint64(len(m.words)-1))
	for range 12 {
		m.phrases = append(m.phrases, m.phrase(m.length()))
	}
	return m
}

func (m *mixedLog) length() int {
	switch share := m.random.IntN(1000); {
	case share < 100:
		return m.random.IntN(8)
	case share < 900:
		return 8 + m.random.IntN(80)
	case share < 990:
		return 100 + m.random.IntN(200)
	case share < 998:
		return 500 + m.random.IntN(2000)
	}
	return 5000 + m.random.IntN(5000)
}

func (m *mixedLog) phrase(length int) string {
	var text strings.Builder
	for text.Len() < length {
		text.WriteString(m.words[m.pick.Uint64()])
		text.WriteByte("   /.:-"[m.random.IntN(7)])
	}
	return text.String()[:length]
}

func (m *mixedLog) line() string {
	i := m.random.IntN(len(m.phrases))
	if m.random.IntN(6) == 0 {
		m.phrases[i] = m.phrase(m.length())
	}
	if len(m.phrases[i]) < 20 || m.random.IntN(2) == 0 {
		return m.phrases[i] + "\n"
	}
	return fmt.Sprint(m.phrases[i], m.random.IntN(9000), " ", m.words[m.pick.Uint64()], "\n")
}

// records returns a runtime's records for about that many bytes of lines. They are some microseconds apart.
func (m *mixedLog) records(size int) (records []byte) {
	at := time.Now()
	for len(records) < size {
		at = at.Add(time.Duration(m.random.IntN(20_000)))
		records = kubelet.AppendRecord(records, at, m.line())
	}
	return records
}

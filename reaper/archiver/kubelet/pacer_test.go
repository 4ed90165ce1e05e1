package kubelet

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestStepsThatHangKeepNoTurn(t *testing.T) {
	p := newPacer()
	answer, begun := make(chan struct{}), make(chan struct{})
	defer close(answer)
	for range maxTurns + 1 {
		go p.do("ci", func() {
			begun <- struct{}{}
			<-answer
		})
	}
	for range maxTurns + 1 {
		<-begun
	}
	assert.NoError(t, p.turns.Acquire(t.Context(), "ci"))
}

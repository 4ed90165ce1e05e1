package policy

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWalkChain(t *testing.T) {
	errUnreadable := errors.New("unreadable")
	// Each letter is an owner, and its parent is the letter after its first place in the chain. "!" cannot be read.
	for name, c := range map[string]struct {
		chain, visited, beyond string
		err                    error
	}{
		"no owner costs no read":                {},
		"the nearest comes first":               {chain: "abc", visited: "abc"},
		"a chain at the limit is whole":         {chain: "abcdefgh", visited: "abcdefgh"},
		"one more is named, and not read":       {chain: "abcdefghij", visited: "abcdefgh", beyond: "i"},
		"a loop ends at the limit":              {chain: "abca", visited: "abcabcab", beyond: "c"},
		"so does an object that owns itself":    {chain: "aa", visited: "aaaaaaaa", beyond: "a"},
		"an error ends the walk":                {chain: "a!c", visited: "a!", err: errUnreadable},
		"an error at the limit names no parent": {chain: "abcdefg!i", visited: "abcdefg!", err: errUnreadable},
	} {
		t.Run(name, func(t *testing.T) {
			first := func(letters string) string { return letters[:min(len(letters), 1)] }
			var visited string
			beyond, err := WalkChain(first(c.chain), func(owner string) (string, error) {
				visited += owner
				_, above, _ := strings.Cut(c.chain, owner)
				if owner == "!" {
					return first(above), errUnreadable
				}
				return first(above), nil
			})
			assert.Equal(t, c.visited, visited)
			assert.Equal(t, c.beyond, beyond)
			assert.Equal(t, c.err, err)
		})
	}
}

func TestWalkChainAllocatesNothing(t *testing.T) {
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		visits := 0
		_, _ = WalkChain(3, func(owner int) (int, error) {
			visits++
			return owner - 1, nil
		})
	}))
}

package harness

import (
	"net"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnAddressStaysClaimedWhileItsServerIsDown(t *testing.T) {
	address, err := FreeAddress()
	require.NoError(t, err)
	server, err := net.Listen("tcp", address)
	require.NoError(t, err)
	require.NoError(t, server.Close())
	runtime.GC()

	assert.ErrorContains(t, claim(address), "address already in use")
}

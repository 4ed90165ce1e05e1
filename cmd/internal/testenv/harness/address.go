package harness

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
)

// claims keeps its sockets from the garbage collector, which would close them.
var claims struct {
	sync.Mutex
	sockets []net.PacketConn
}

// FreeAddress returns a loopback address on which nothing listens. Its port is below those that the kernel
// hands out, so that no connection takes it while a server is down. No other call returns it, in any process,
// until this process has ended.
func FreeAddress() (string, error) {
	const first, count, tries = 20_000, 12_000, 20
	var err error
	for range tries {
		address := fmt.Sprint("127.0.0.1:", first+rand.IntN(count))
		err = claim(address)
		if err == nil {
			return address, nil
		}
	}
	return "", err
}

// claim holds the UDP port as a lock, since the TCP port is free whenever its server is not running.
func claim(address string) error {
	socket, err := net.ListenPacket("udp", address)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return errors.Join(err, socket.Close())
	}
	claims.Lock()
	defer claims.Unlock()
	claims.sockets = append(claims.sockets, socket)
	return listener.Close()
}

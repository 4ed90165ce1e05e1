// Package standin has what the tests' stand-in servers share.
package standin

import "net/http/httptest"

// Close stops a server whose requests may never end, and whose clients may still be running.
//
// The listener goes before the connections. Otherwise a client that is cut off can come back in between, and the
// server's own Close would wait for its watch forever.
func Close(server *httptest.Server) {
	_ = server.Config.Close() // It fails only if the listener is closed already.
	server.Close()
}

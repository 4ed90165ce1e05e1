package archiver

import (
	"fmt"
	"net"
	"strings"

	"podlapse.io/podlapse/cmd/internal/files"
	"podlapse.io/podlapse/cmd/internal/server"
	apiserver "podlapse.io/podlapse/reaper/archive/api/server"
	"podlapse.io/podlapse/reaper/archiver"
)

// shortestPassword holds out against guesses, which anyone who may forward a port can make.
const shortestPassword = 16

// serveTekton uses plain HTTP, since the Dashboard has no setting for a private CA.
// A password that is not fit closes only this route, since logs must go on being saved.
func serveTekton(o server.ArchiverOptions, a *archiver.Archiver) (stop func(), err error) {
	if o.Tekton.PasswordFile == "" {
		return func() {}, nil
	}
	route := apiserver.Tekton{Namespaces: o.Tekton.Namespaces, Password: func() (string, error) { return readPassword(o.Tekton.PasswordFile) }}
	if _, err := route.Password(); err != nil {
		o.Log.Error("Tekton's Dashboard is refused until its password is mended", "error", err)
	}
	listener, err := net.Listen("tcp", o.Tekton.Listen)
	if err != nil {
		return nil, fmt.Errorf("--tekton-listen: %w", err)
	}
	return server.ServePlain(listener, route.Handler(a.ReadConfig(apiserver.Access{})), o.Log), nil
}

func readPassword(path string) (string, error) {
	text, err := files.ReadText(path, 4<<10)
	if err != nil {
		return "", err
	}
	password := strings.TrimSpace(string(text))
	if len(password) < shortestPassword {
		return "", fmt.Errorf("%s has %d characters, and needs at least %d", path, len(password), shortestPassword)
	}
	return password, nil
}

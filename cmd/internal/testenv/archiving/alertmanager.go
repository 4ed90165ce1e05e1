package archiving

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
)

// Alertmanager is the real one, on loopback and with no peers. It forgets its alerts when it stops.
type Alertmanager struct {
	URL string

	dir, address string
	stop         func() error
}

// NewAlertmanager writes some files into dir, among them alertmanager.yml.
func NewAlertmanager(dir string, files map[string]string) (*Alertmanager, error) {
	address, err := harness.FreeAddress()
	for name, text := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return &Alertmanager{URL: "http://" + address, dir: dir, address: address}, err
}

// Start waits until it is ready.
func (a *Alertmanager) Start(ctx context.Context) (err error) {
	a.stop, err = StartTool("alertmanager", a.dir, nil, "--web.listen-address="+a.address, "--cluster.listen-address=")
	if err != nil {
		return err
	}
	return harness.Await(ctx, func() error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, a.URL+"/-/ready", nil)
		if err != nil {
			return err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		return response.Body.Close()
	})
}

// Stop kills it, if it runs.
func (a *Alertmanager) Stop() {
	if a.stop != nil {
		_ = a.stop() // It has been killed.
		a.stop = nil
	}
}

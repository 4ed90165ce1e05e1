package harness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Process is a running podlapse server.
type Process struct {
	// Pid is the ID of its process.
	Pid int

	cmd     *exec.Cmd
	monitor string
	exited  chan struct{}

	mu  sync.Mutex
	log bytes.Buffer
}

// Launch starts a server command with its probes on a free loopback port.
func Launch(cmd *exec.Cmd) (*Process, error) {
	address, err := FreeAddress()
	if err != nil {
		return nil, err
	}
	p := &Process{cmd: cmd, monitor: "http://" + address, exited: make(chan struct{})}
	cmd.Args = append(cmd.Args, "--metrics-listen="+address)
	if cmd.Stderr == nil {
		cmd.Stderr = logWriter{p}
	}
	// Its own group keeps a terminal's Ctrl-C from ending it before its parent does.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p.Pid = cmd.Process.Pid
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // Stop reads the exit status.
	}()
	return p, nil
}

// Start is Launch, and then waits until the server is ready.
func Start(ctx context.Context, cmd *exec.Cmd) (*Process, error) {
	p, err := Launch(cmd)
	if err != nil {
		return nil, err
	}
	err = Await(ctx, func() error {
		if p.Exited() {
			return nil
		}
		_, err := p.Get("/readyz")
		return err
	})
	if err != nil || p.Exited() {
		p.Kill()
		return nil, errors.Join(fmt.Errorf("%s did not become ready; it logged:\n%s", strings.Join(cmd.Args, " "), p.Log()), err)
	}
	return p, nil
}

type logWriter struct{ p *Process }

func (w logWriter) Write(data []byte) (int, error) {
	w.p.mu.Lock()
	defer w.p.mu.Unlock()
	return w.p.log.Write(data)
}

// Log returns all that the process has logged.
func (p *Process) Log() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.String()
}

// Get reads /metrics, /healthz or /readyz, and fails unless the status is 200.
func (p *Process) Get(path string) (string, error) {
	response, err := (&http.Client{Timeout: Patience}).Get(p.monitor + path)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s: %s", path, response.Status, body)
	}
	return string(body), err
}

// Metric returns one series, written as in /metrics. One that is absent is an error.
func (p *Process) Metric(series string) (float64, error) {
	text, err := p.Get("/metrics")
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(text) {
		if value, ok := strings.CutPrefix(line, series+" "); ok {
			return strconv.ParseFloat(strings.TrimSpace(value), 64)
		}
	}
	return 0, fmt.Errorf("there is no series %s", series)
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Terminate asks for a clean exit, as a kubelet does.
func (p *Process) Terminate() {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // It may have ended already.
}

// Stop asks for a clean exit, waits for it, and returns the exit status.
func (p *Process) Stop() int {
	p.Terminate()
	timer := time.AfterFunc(Patience, p.Kill)
	defer timer.Stop()
	<-p.exited
	return p.cmd.ProcessState.ExitCode()
}

// Freeze stops the process, as a suspended machine does, while meanwhile runs.
func (p *Process) Freeze(meanwhile func()) {
	_ = p.cmd.Process.Signal(syscall.SIGSTOP) // It may have ended already.
	defer func() { _ = p.cmd.Process.Signal(syscall.SIGCONT) }()
	meanwhile()
}

// Kill ends the process with no chance to clean up.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It may have ended already.
	<-p.exited
}

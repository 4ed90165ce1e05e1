package finder

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/reaper/kube"
)

// ErrNode is wrapped by the error for a log that the API server has asked its node for in vain.
var ErrNode = errors.New("its node does not answer")

// nodeLog is a log from its node, which may keep silent only for so long at a time.
type nodeLog struct {
	body     io.ReadCloser
	ctx      context.Context
	cancel   context.CancelCauseFunc
	patience time.Duration
}

func (f *Finder) askNode(ctx context.Context, pod string, options *corev1.PodLogOptions) (_ io.ReadCloser, err error) {
	log := &nodeLog{}
	log.ctx, log.cancel = context.WithCancelCause(ctx)
	if !options.Follow {
		log.patience = f.NodePatience
	}
	err = log.await(func() (err error) {
		log.body, err = f.Client.Log(log.ctx, f.Namespace, pod, options)
		return err
	})
	if err == nil {
		return log, nil
	}
	log.cancel(nil)
	if kube.NodeUnreached(err) {
		return nil, fmt.Errorf("%w: %w", ErrNode, err)
	}
	return nil, err
}

func (l *nodeLog) await(answer func() error) error {
	if l.patience == 0 {
		return answer()
	}
	timer := time.AfterFunc(l.patience, func() { l.cancel(fmt.Errorf("%w within %s", ErrNode, l.patience)) })
	defer timer.Stop()
	err := answer()
	if cause := context.Cause(l.ctx); err != nil && errors.Is(cause, ErrNode) {
		return cause
	}
	return err
}

func (l *nodeLog) Read(into []byte) (n int, err error) {
	err = l.await(func() (err error) {
		n, err = l.body.Read(into)
		return err
	})
	return n, err
}

func (l *nodeLog) Close() error {
	defer l.cancel(nil)
	return l.body.Close()
}

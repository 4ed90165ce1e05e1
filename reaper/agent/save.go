package agent

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

const (
	// podFile stands beside the checkpoints, whose names have two dots.
	podFile = "pod.json"
	// maxHeldInMemory is how much of a joiner's held lines may stay in memory between two turns.
	maxHeldInMemory = 4 << 10
)

// savedPod is the content of podFile.
type savedPod struct {
	podRef
	Status       status    `json:"status"`
	NamespaceUID types.UID `json:"namespaceUID,omitempty"`
}

func (a *attempt) checkpointPath() string { return a.prefix + ".json" }

// prepare readies the spool, and the attempt, for a turn.
func (p *pod) prepare(a *attempt) error {
	if !p.hasSpool {
		if err := os.MkdirAll(p.spoolDir(), 0o700); err != nil {
			return err
		}
		p.hasSpool = true
	}
	if !a.heldOnDisk {
		return nil
	}
	saved, err := load[checkpoint](a.checkpointPath())
	a.Joiner.Held = saved.Joiner.Held
	a.heldOnDisk = err != nil
	return err
}

// save writes what has changed, for an agent that starts again in the same pod. It reports whether it could.
func (p *pod) save() bool {
	if !p.hasSpool {
		return true
	}
	var err error
	if !p.saved {
		err = store(filepath.Join(p.spoolDir(), podFile), savedPod{podRef: p.podRef, Status: p.seen, NamespaceUID: p.namespaceUID})
	}
	for _, a := range p.attempts {
		if err == nil && a.unsaved && !a.heldOnDisk {
			err = a.save()
		}
	}
	if err != nil {
		p.fail(opSpool, "could not write to the spool", err)
		return false
	}
	p.saved = true
	return true
}

func (a *attempt) save() error {
	saved := a.checkpoint
	saved.Cursor = a.chain.Cursor
	saved.Index = a.text.Index()
	if err := store(a.checkpointPath(), saved); err != nil {
		return err
	}
	a.unsaved = false
	a.unloadHeld()
	return nil
}

func (a *attempt) unloadHeld() {
	if len(a.Joiner.Held) > maxHeldInMemory {
		a.Joiner.Held = nil
		a.heldOnDisk = true
	}
}

func store[T savedPod | checkpoint](path string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if err := os.WriteFile(path+".tmp", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".tmp", path)
}

func load[T savedPod | checkpoint](path string) (value T, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return value, err
	}
	return value, json.Unmarshal(data, &value)
}

// discard lets go of the pod's files, on the node and in the spool.
func (p *pod) discard() {
	for _, a := range p.attempts {
		a.chain.Close()
		a.text.Remove()
	}
	p.attempts = nil
	p.setUnsent(0)
	p.agent.watcher.Remove(p.logDir())
	for _, c := range p.seen.Containers {
		p.agent.watcher.Remove(p.logDir().Container(c.Name))
	}
	p.seen = status{}
	if !p.hasSpool {
		return
	}
	if err := os.RemoveAll(p.spoolDir()); err != nil {
		p.log.Warn("could not remove a pod from the spool", "error", err)
	}
}

// restore returns the pods in the spool. What cannot be read of it is copied from the node again.
func (a *Agent) restore() (pods []*pod) {
	entries, _ := os.ReadDir(a.config.SpoolDir) // New has made it, and a write will say what is wrong.
	for _, entry := range entries {
		dir := filepath.Join(a.config.SpoolDir, entry.Name())
		saved, err := load[savedPod](filepath.Join(dir, podFile))
		if err == nil && string(saved.UID) == entry.Name() {
			pods = append(pods, a.restorePod(saved))
			continue
		}
		if !errors.Is(err, fs.ErrNotExist) {
			a.config.Log.Warn("could not read a pod in the spool", "uid", entry.Name(), "error", err)
		}
		_ = os.RemoveAll(dir) // Its files are overwritten otherwise.
	}
	return pods
}

func (a *Agent) restorePod(saved savedPod) *pod {
	p := a.newPod(saved.podRef)
	p.status = saved.Status
	p.seen = saved.Status
	p.namespaceUID = saved.NamespaceUID
	p.hasSpool = true
	var checkpoints []checkpoint
	paths, _ := filepath.Glob(filepath.Join(p.spoolDir(), "*.*.json")) // A UID has no special character.
	for _, path := range paths {
		c, err := load[checkpoint](path)
		if err != nil {
			p.log.Warn("could not read a log's checkpoint in the spool", "error", err)
			continue
		}
		checkpoints = append(checkpoints, c)
	}
	slices.SortFunc(checkpoints, func(a, b checkpoint) int { return cmp.Compare(a.Number, b.Number) })
	for _, c := range checkpoints {
		p.add(c).unloadHeld()
	}
	return p
}

package logfiles

import (
	"cmp"
	"fmt"
	"os"
	"slices"
)

// maxBehind bounds the files that are held though the kubelet has removed them, since they still take the node's disk.
// Small ones may be more: up to maxSmallBehind, while all have less than smallBytes.
const (
	maxBehind      = 8
	maxSmallBehind = 128
	smallBytes     = 64 << 20
)

// Scan opens the files that are new. After an error nothing has changed.
func (c *Chain) Scan() error {
	name := c.currentName()
	// The current file comes first. A rotation after that shows in the list, whereas one before it would hide a file.
	current, err := c.folder.open(name)
	if err != nil {
		return err
	}
	files, err := c.folder.List(c.dir)
	if err != nil {
		closeAll(current)
		return err
	}
	rotations := files[c.restart]
	rotated, err := c.openNew(name, rotations)
	if err != nil {
		closeAll(current)
		return err
	}
	c.rotations = rotations
	c.onDisk = len(rotations)
	if current != nil {
		c.onDisk++
	}
	hadCurrent := c.endsAtCurrent
	c.endsAtCurrent = current != nil && !slices.ContainsFunc(rotated, current.is)
	if c.endsAtCurrent {
		rotated = append(rotated, current)
	} else {
		closeAll(current)
	}
	c.add(rotated, hadCurrent)
	c.Measure()
	// A kubelet gzips and removes all but the newest of the rotated files.
	if c.left != nil && (len(rotations) == 0 || rotations[len(rotations)-1] != c.left.rotatedAt) {
		c.forgetLeft()
	}
	return nil
}

// Rescan is Scan after a List of the container's folder, and does less if that shows no change.
func (c *Chain) Rescan(listed Files) error {
	if !c.endsAtCurrent || !c.HoldsFile() || !slices.Equal(listed[c.restart], c.rotations) {
		return c.Scan()
	}
	// A rotation since the list would have given the name to another file.
	current, err := c.folder.root.Lstat(c.currentName())
	if err != nil || !os.SameFile(current, c.newest().info) {
		return c.Scan()
	}
	c.Measure()
	return nil
}

func (c *Chain) currentName() string { return fmt.Sprintf("%s/%d.log", c.dir, c.restart) }

// Removed is Scan for an attempt whose folder has gone.
func (c *Chain) Removed() {
	c.rotations = nil
	c.onDisk = 0
	c.endsAtCurrent = false
	c.forgetLeft()
	c.Measure()
}

func (c *Chain) openNew(name string, rotations []string) (opened []*file, err error) {
	missed := false
	for _, rotatedAt := range rotations {
		if slices.Contains(c.rotations, rotatedAt) {
			continue
		}
		f, err := c.folder.openRotated(name, rotatedAt)
		if err != nil {
			closeAll(opened...)
			return nil, err
		}
		if f != nil {
			f.afterGap = missed
			opened = append(opened, f)
		}
		missed = f == nil && len(opened) > 0
	}
	return opened, nil
}

// add takes files in their order, of which one may be the newest that is held already. hadCurrent says that
// this was the current file at the Scan before.
func (c *Chain) add(found []*file, hadCurrent bool) {
	newest := c.newest()
	switch known := slices.IndexFunc(found, func(f *file) bool { return f.is(newest) }); {
	case len(found) == 0:
		return
	case newest == nil:
		c.Begun = true
		c.resume(found)
	case known >= 0:
		newest.rotatedAt = found[known].rotatedAt
		closeAll(found[:known+1]...)
		c.files = append(c.files, found[known+1:]...)
	default:
		// The newest has no name any more. If it was rotated unseen, so may later ones have been.
		wasRotated := newest.wasRotated()
		if wasRotated && !slices.Contains(c.rotations, newest.rotatedAt) {
			found[0].afterGap = true
		}
		if hadCurrent && !wasRotated {
			c.replaced = true
			c.Doubt = cmp.Or(c.Doubt, doubtReplaced)
		}
		c.files = append(c.files, found...)
	}
	for c.endsAtCurrent && c.holdsTooMuch() {
		closeAll(c.files[1])
		c.files = slices.Delete(c.files, 1, 2)
		c.files[1].afterGap = true
	}
	if slices.ContainsFunc(c.files, func(f *file) bool { return f.afterGap }) {
		c.Lose(lossBetween)
	}
}

func (c *Chain) holdsTooMuch() bool {
	behind := len(c.files) - c.onDisk
	if behind <= maxBehind {
		return false
	}
	return behind > maxSmallBehind || c.Unread() > smallBytes
}

package store

import "golang.org/x/sys/unix"

func spaceOf(dir string) (space, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return space{}, err
	}
	bytes := func(blocks uint64) int64 { return int64(blocks * uint64(stat.Bsize)) }
	return space{size: bytes(stat.Blocks), free: bytes(stat.Bavail)}, nil
}

// Package flags has the parts of a command line that commands share, and turns them into what
// a command works on: a cluster, its install and its archive.
package flags

// Package exit is how a command tells the command tree about its end: the errors that
// decide the exit status, and what it needs after a signal.
package exit

import (
	"errors"
	"fmt"
)

// ErrFindings fails a command that has already said why.
var ErrFindings = errors.New("there are findings")

type usageError struct{ error }

// Usage marks an error as a mistake in the command line.
func Usage(err error) error { return usageError{err} }

// Usagef is Usage for a new error.
func Usagef(format string, args ...any) error { return Usage(fmt.Errorf(format, args...)) }

// IsUsage reports whether an error is, or wraps, one from Usage.
func IsUsage(err error) bool { return errors.As(err, new(usageError)) }

type troubleError struct{ error }

// Trouble marks a failure of a command whose status 1 says that nothing was found, as grep's does.
func Trouble(err error) error { return troubleError{err} }

// IsTrouble reports whether an error is, or wraps, one from Trouble.
func IsTrouble(err error) bool { return errors.As(err, new(troubleError)) }

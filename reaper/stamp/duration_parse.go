package stamp

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
)

const (
	day = 24 * time.Hour
	// MaxDuration is ten years, with the most leap days that they can have.
	MaxDuration = 3653 * day
)

var (
	errNotDuration = errors.New(`is not a duration; write "30s", "15m", "2h", "7d" or "never"`)
	errTooLong     = errors.New(`is longer than ten years; write "never"`)
	errCalendar    = errors.New(`uses months or years, whose length varies; write days, such as "30d"`)
)

var unitSpellings = map[time.Duration]string{
	time.Nanosecond:  "ns nanosecond nanoseconds",
	time.Microsecond: "us µs μs microsecond microseconds",
	time.Millisecond: "ms msec msecs millisecond milliseconds",
	time.Second:      "s sec secs second seconds",
	time.Minute:      "m min mins minute minutes",
	time.Hour:        "h hr hrs hour hours",
	day:              "d day days",
	7 * day:          "w wk wks week weeks",
}

var units = func() map[string]time.Duration {
	byName := map[string]time.Duration{}
	for unit, names := range unitSpellings {
		for name := range strings.FieldsSeq(names) {
			byName[name] = unit
		}
	}
	return byName
}()

// ParseDuration reads a duration as people write it: "1h30m", "1.5d",
// "2 days", "0" or "never". It refuses what could mean two things, and the
// error quotes the value and names the fix.
func ParseDuration(value string) (Duration, error) {
	d, err := parseDuration(Trim(value))
	if err != nil {
		return Duration{}, fmt.Errorf("%s %w", Quote(value), err)
	}
	return d, nil
}

func parseDuration(text string) (Duration, error) {
	switch {
	case len(text) > MaxValueBytes:
		return Duration{}, errors.New("is larger than 4 KiB; shorten it")
	case strings.EqualFold(text, "never"), strings.EqualFold(text, "forever"):
		return Never(), nil
	case strings.HasPrefix(text, "-"), strings.HasPrefix(text, "−"):
		return Duration{}, errors.New(`is negative; write "0" for at once, or "never"`)
	case isNumber(text) && strings.Trim(text, "0.") == "":
		return After(0), nil
	case isNumber(text) && len(text) <= maxQuoted:
		return Duration{}, fmt.Errorf(`has no unit; write "%[1]ss", "%[1]sm" or "%[1]sh"`, text)
	}
	total, err := sumTerms(strings.TrimPrefix(text, "+"))
	return After(total), err
}

func sumTerms(text string) (time.Duration, error) {
	var total time.Duration
	for {
		number, rest := cutWhile(text, isNumeric)
		unit, rest := cutWhile(strings.TrimLeftFunc(rest, unicode.IsSpace), unicode.IsLetter)
		if unit == "" && strings.HasPrefix(rest, ",") {
			return 0, errors.New(`has a comma in a number; write a point, as in "1.5h"`)
		}
		length, err := term(number, unit)
		if err != nil {
			return 0, err
		}
		total += length
		if total > MaxDuration {
			return 0, errTooLong
		}
		if rest == "" {
			return total, nil
		}
		_, text = cutWhile(rest, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
		text = strings.TrimPrefix(text, "and ")
	}
}

func term(number, unitName string) (time.Duration, error) {
	if !isNumber(number) || len(number) > maxQuoted {
		return 0, errNotDuration
	}
	if unitName == "M" {
		return 0, fmt.Errorf(`could mean minutes or months; write "%sm" for minutes, or days such as "30d"`, number)
	}
	switch strings.ToLower(unitName) {
	case "":
		return 0, fmt.Errorf(`has no unit after %s; write one, as in "1h30m"`, number)
	case "mo", "mos", "mon", "mth", "mths", "month", "months", "y", "yr", "yrs", "year", "years":
		return 0, errCalendar
	}
	unit, ok := units[strings.ToLower(unitName)]
	if !ok {
		return 0, errors.New("has an unknown unit; use s, m, h, d or w")
	}
	return scale(number, unit)
}

// scale multiplies exactly: a float64 cannot hold ten years of nanoseconds.
func scale(number string, unit time.Duration) (time.Duration, error) {
	whole, fraction, _ := strings.Cut(number, ".")
	var length, part time.Duration
	for _, digit := range whole {
		length = length*10 + time.Duration(digit-'0')*unit
		if length > MaxDuration {
			return 0, errTooLong
		}
	}
	for i := len(fraction) - 1; i >= 0; i-- {
		part = (part + time.Duration(fraction[i]-'0')*unit) / 10
	}
	return length + part, nil
}

func isNumeric(r rune) bool { return r == '.' || '0' <= r && r <= '9' }

func isNumber(text string) bool {
	_, rest := cutWhile(text, isNumeric)
	return rest == "" && text != "" && text != "." && strings.Count(text, ".") <= 1
}

func cutWhile(text string, in func(rune) bool) (head, tail string) {
	tail = strings.TrimLeftFunc(text, in)
	return text[:len(text)-len(tail)], tail
}

package files

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

var (
	inNumber  = classOf("09", "af", "AF", "xx", "XX", "oo", "OO", "__", "..", "++", "--")
	yamlFloat = regexp.MustCompile(`^[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?$`)
)

// appendScalar writes what kubectl makes of a scalar. That follows YAML 1.1,
// whereas the library that parsed it follows 1.2.
func appendScalar(out []byte, n *yaml.Node) ([]byte, error) {
	switch {
	case n.Style == 0:
		return appendPlain(out, []byte(n.Value))
	case n.Tag == "!!int" || n.Tag == "!!float" || n.Tag == "!!bool" || n.Tag == "!!null":
		return appendTagged(out, n)
	case n.Tag == "!!binary":
		data, err := base64.StdEncoding.DecodeString(n.Value)
		if err != nil {
			return nil, fmt.Errorf("a !!binary value is not base64: %w", err)
		}
		return appendQuoted(out, strings.ToValidUTF8(string(data), "\ufffd")), nil
	}
	return appendQuoted(out, n.Value), nil
}

func appendTagged(out []byte, n *yaml.Node) ([]byte, error) {
	text, err := appendPlain(nil, []byte(n.Value))
	value := fragment{JSON: text}
	if err != nil || value.isString() || value.isBool() != (n.Tag == "!!bool") || value.isNull() != (n.Tag == "!!null") {
		return nil, fmt.Errorf("%q is not a valid %s", excerpt(n.Value), n.Tag)
	}
	return append(out, text...), nil
}

func appendPlain(out, text []byte) ([]byte, error) {
	switch string(text) {
	case "", "~", "null", "Null", "NULL":
		return append(out, "null"...), nil
	case "y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON":
		return append(out, "true"...), nil
	case "n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF":
		return append(out, "false"...), nil
	case ".nan", ".NaN", ".NAN", ".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF", "-.inf", "-.Inf", "-.INF":
		return nil, fmt.Errorf("%s is a number that Kubernetes cannot store; write %[1]q", string(text))
	}
	if c := text[0]; c <= '9' && inNumber.span(text) == len(text) {
		if number, ok := jsonNumber(string(text)); ok {
			return append(out, number...), nil
		}
	}
	return appendQuoted(out, text), nil
}

func jsonNumber(text string) (string, bool) {
	if text[0] == '.' {
		return jsonFloat(text)
	}
	digits := strings.ReplaceAll(text, "_", "")
	if n, err := strconv.ParseInt(digits, 0, 64); err == nil {
		return strconv.FormatInt(n, 10), true
	}
	if n, err := strconv.ParseUint(digits, 0, 64); err == nil {
		return strconv.FormatUint(n, 10), true
	}
	if yamlFloat.MatchString(digits) {
		return jsonFloat(digits)
	}
	return "", false
}

func jsonFloat(text string) (string, bool) {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return "", false
	}
	number, err := json.Marshal(n)
	return string(number), err == nil
}

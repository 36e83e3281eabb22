package meshio

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/synod/synod/internal/base/textfile"
	"github.com/synod/synod/internal/mesh/averaging"
	"github.com/synod/synod/mesh"
)

// MaxInput is the size limit of a line or a message, in bytes.
const MaxInput = 64 << 10

// defaultQuantity names a bare number if nothing else does.
const defaultQuantity = "value"

var errTooLong = fmt.Errorf("it is longer than the limit of %d KiB", MaxInput>>10)

// A Format says how to read inputs.
type Format struct {
	// Quantities, unless empty, are the only names that are read. If there is just
	// one, it is also the name of a bare number.
	Quantities []string
	// Weight is that of every reading. Zero means 1.
	Weight float64
}

// An Update is what one input asks for.
type Update struct {
	Set      []mesh.Reading
	Withdraw []string
}

// A field is a name and the text of its value, which is empty to withdraw it.
type field struct{ name, value string }

// Parse reads an input in one of these forms. A blank one asks for nothing.
//
//	21.5
//	temperature=21.5 humidity=40 pressure=
//	{"temperature": 21.5, "humidity": "40", "pressure": null}
//	#ff8000
func (f Format) Parse(input string) (u Update, err error) {
	fields, err := f.split(input)
	if err != nil || len(fields) == 0 {
		return u, err
	}
	fields = slices.DeleteFunc(fields, func(fd field) bool {
		return len(f.Quantities) > 0 && !slices.Contains(f.Quantities, fd.name)
	})
	if len(fields) == 0 {
		return u, fmt.Errorf("it has none of the quantities %q", f.Quantities)
	}
	seen := map[string]bool{}
	for _, fd := range fields {
		if seen[fd.name] {
			return Update{}, fmt.Errorf("quantity %q is given twice", fd.name)
		}
		seen[fd.name] = true
		if err := u.add(fd, f.Weight); err != nil {
			return Update{}, err
		}
	}
	return u, nil
}

func (u *Update) add(fd field, weight float64) error {
	if err := averaging.CheckQuantityName(fd.name); err != nil {
		return err
	}
	if fd.value == "" {
		u.Withdraw = append(u.Withdraw, fd.name)
		return nil
	}
	value, err := averaging.ParseValue(fd.value)
	if err != nil {
		return fmt.Errorf("quantity %q: %w", fd.name, err)
	}
	u.Set = append(u.Set, mesh.Reading{Name: fd.name, Value: value.Float(), Weight: weight})
	return nil
}

func (f Format) split(input string) ([]field, error) {
	decoded, err := io.ReadAll(textfile.NewReader(strings.NewReader(input)))
	text := strings.TrimSpace(string(decoded))
	switch {
	case len(input) > MaxInput:
		return nil, errTooLong
	case err != nil || !utf8.ValidString(input):
		return nil, errors.New("it is not UTF-8 text")
	case text == "":
		return nil, nil
	case text[0] == '{':
		return splitObject(text)
	case text[0] == '#':
		return splitColour(text)
	case strings.Contains(text, "="):
		return splitPairs(text)
	case len(f.Quantities) == 0:
		return []field{{defaultQuantity, text}}, nil
	case len(f.Quantities) == 1:
		return []field{{f.Quantities[0], text}}, nil
	}
	return nil, fmt.Errorf("%.40q does not say which quantity it is; write NAME=VALUE", text)
}

func splitObject(text string) (fields []field, err error) {
	var object map[string]json.RawMessage
	if err := json.Unmarshal([]byte(text), &object); err != nil {
		return nil, fmt.Errorf("it is not a JSON object: %w", err)
	}
	for _, name := range namesOf(text) {
		// A string gives its content and null gives "". Anything else stays as written.
		var value string
		if json.Unmarshal(object[name], &value) != nil {
			value = string(object[name])
		}
		fields = append(fields, field{name, strings.TrimSpace(value)})
	}
	return fields, nil
}

// namesOf returns those of a valid JSON object, sorted, with the repeats that decoding hides.
func namesOf(object string) (names []string) {
	decoder := json.NewDecoder(strings.NewReader(object))
	for _, err := decoder.Token(); err == nil && decoder.More(); err = decoder.Decode(new(json.RawMessage)) {
		token, _ := decoder.Token()
		name, _ := token.(string)
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}

func splitColour(text string) (fields []field, err error) {
	levels, err := hex.DecodeString(text[1:])
	if err != nil || len(levels) != len(channels) {
		return nil, fmt.Errorf("%.40q is not a colour of the form #RRGGBB", text)
	}
	for i, name := range channels {
		fields = append(fields, field{name, strconv.Itoa(int(levels[i]))})
	}
	return fields, nil
}

func splitPairs(text string) (fields []field, err error) {
	for pair := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) }) {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, fmt.Errorf("%.40q is not NAME=VALUE; write a value with a decimal point, no unit and no spaces", pair)
		}
		fields = append(fields, field{name, value})
	}
	return fields, nil
}

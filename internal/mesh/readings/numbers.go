package readings

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/synod/synod/internal/mesh/averaging"
)

var (
	plainNumber = regexp.MustCompile(`^[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?$`)
	// groupedNumber may have thousands separators. If it is also plain, as 1,234
	// is, it is ambiguous.
	groupedNumber = regexp.MustCompile(`^[-+−]?[1-9]\d{0,2}([.,'’\p{Zs}]\d{3})+([.,]\d+)?$`)
	zeroNumber    = regexp.MustCompile(`^[^1-9]*([eE].*)?$`)
	toGo          = strings.NewReplacer(",", ".", "−", "-")
)

// looksLikeReading tells a reading, good or bad, from the name of a column.
var looksLikeReading = regexp.MustCompile(`^([-+−.,#\d]|(?i:nan|inf|n/a|null)$)`).MatchString

// A decimalMark is the one that a file is known to use: "." or ",", or "" if unknown.
type decimalMark string

// findDecimalMark goes by the numbers that can be read in one way only, and if there
// are none, by the separator.
func findDecimalMark(rows []row, separator rune) decimalMark {
	var point, comma bool
	for _, r := range rows {
		for _, cell := range r.cells[1:] {
			hasPoint, hasComma := strings.Contains(cell, "."), strings.Contains(cell, ",")
			if (hasPoint && !point || hasComma && !comma) && plainNumber.MatchString(cell) && !groupedNumber.MatchString(cell) {
				point, comma = point || hasPoint, comma || hasComma
			}
		}
	}
	switch {
	case point && comma:
		return ""
	case comma, !point && separator == ';':
		return ","
	}
	return "."
}

func (m decimalMark) parse(cell string) (averaging.Value, error) {
	plain, grouped := plainNumber.MatchString(cell), groupedNumber.MatchString(cell)
	switch {
	case plain && grouped && (m == "" || !strings.Contains(cell, string(m))):
		whole := strings.NewReplacer(".", "", ",", "").Replace(cell)
		return 0, fmt.Errorf("%q could be a fraction or have a thousands separator; write %s0 or %s", cell, cell, whole)
	case plain:
		return averaging.ParseValue(toGo.Replace(cell))
	case grouped:
		return 0, fmt.Errorf("%.40q has thousands separators; save the numbers without them", cell)
	}
	return 0, fmt.Errorf("%.40q is %w; leave a cell empty if there is no reading", cell, averaging.ErrNotANumber)
}

package report

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Median returns the middle of some values, of which there must be one at least.
func Median(values []float64) float64 {
	s := slices.Sorted(slices.Values(values))
	return (s[(len(s)-1)/2] + s[len(s)/2]) / 2
}

// MedianText shows the median, if there are values.
func MedianText(values []float64) string {
	if len(values) == 0 {
		return ""
	}
	return Number(Median(values))
}

// RatioText shows the median of some ratios, and their range.
func RatioText(ratios []float64) string {
	switch len(ratios) {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf("%.2fx", ratios[0])
	}
	return fmt.Sprintf("%.2fx (%.2f-%.2f)", Median(ratios), slices.Min(ratios), slices.Max(ratios))
}

// Number shows at least three digits of x.
func Number[N int | int64 | float64](x N) string {
	if math.Abs(float64(x)) < 100 {
		return fmt.Sprintf("%.3g", float64(x))
	}
	return humanize.Comma(int64(math.Round(float64(x))))
}

// MB converts bytes to megabytes.
func MB(bytes int64) float64 { return float64(bytes) / 1e6 }

// Ms converts a duration to milliseconds.
func Ms(d time.Duration) float64 { return d.Seconds() * 1000 }

// Head begins a table.
func Head(cells ...string) string {
	return Row(cells...) + "|---" + strings.Repeat("|--:", len(cells)-1) + "|\n"
}

// Row is one line of a table.
func Row(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

// Show prints a part of a report, and an empty line.
func Show(text string) error {
	_, err := fmt.Println(text)
	return err
}

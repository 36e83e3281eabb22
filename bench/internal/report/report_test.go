package report

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"testing"

	"github.com/synod/synod/internal/testing/testkit"
)

func TestATableKeepsASubjectTogether(t *testing.T) {
	sheet := NewSheet()
	ours, theirs := sheet.Column("ours"), sheet.Column("theirs")
	ours.Add("puts", "rate", 3000)
	ours.Add("elections", "", 1)
	ours.Add("puts", "p99", 2)
	theirs.Add("puts", "rate", 1000)
	sheet.Column("not shown").Add("gets", "rate", 1)
	targets := Targets{Of(AnySubject, "rate"): AtLeast(2), Of("elections", ""): None}
	testkit.Same(t, "the table", sheet.Table(sheet.Figures, []string{"ours", "theirs"}, Over("ours", "theirs", targets)),
		`|  | ours | theirs | ours / theirs | target |
|---|--:|--:|--:|--:|
| **puts**, rate | 3,000 | 1,000 | 3.00x | at least 2x: met |
| p99 | 2 |  |  |  |
| **elections** | 1 |  |  | none: **missed** |
`)
}

func TestChartsAreWellFormedAndHaveTextOfASetWidth(t *testing.T) {
	var bars Bars
	bars.Add("a & b", []float64{1, 2}, 3)
	line, dir := Series{Label: "a"}, t.TempDir()
	line.Add(1, 2)
	testkit.Must(t, Charts(dir).Bars("bars", "Title", "x", bars), Charts(dir).Lines("lines", "Title", "x", "y", line))
	for _, name := range []string{"bars", "lines"} {
		content, err := os.ReadFile(filepath.Join(dir, name+".svg"))
		testkit.Must(t, err)
		var svg struct {
			Text []struct {
				Width float64 `xml:"textLength,attr"`
			} `xml:"g>text"`
		}
		if err := xml.Unmarshal(content, &svg); err != nil || len(svg.Text) == 0 || svg.Text[0].Width == 0 {
			t.Errorf("the chart %s has the texts %v, %v", name, svg.Text, err)
		}
	}
}

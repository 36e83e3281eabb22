package backup

import "io"

// Progress is told how many bytes a stage of some long work has come, of a total
// that is zero if unknown. An error from it ends the work. It may be nil.
type Progress func(stage string, done, total int64) error

// Meter returns a writer that only counts a stage's bytes.
func (p Progress) Meter(stage string, total int64) io.Writer {
	return &meter{report: p, stage: stage, total: total}
}

type meter struct {
	report      Progress
	stage       string
	done, total int64
}

func (m *meter) Write(b []byte) (int, error) {
	if m.done += int64(len(b)); m.report != nil {
		if err := m.report(m.stage, m.done, m.total); err != nil {
			return 0, err
		}
	}
	return len(b), nil
}

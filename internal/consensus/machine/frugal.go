package machine

// Frugal is for a machine of Synod's own, whose commands can cost far more than their length.
type Frugal interface {
	// ApplyWithin is Apply when nobody will look at a result of more than room bytes.
	// It need not build such a result.
	ApplyWithin(cmd Command, room int) (result []byte, built bool)
	// TakeExcess returns the work since it was last called that the commands' length did
	// not show, as bytes of log that would take as long. It brings the next snapshot forward.
	TakeExcess() (bytes int64)
}

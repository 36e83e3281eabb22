package wire

// Sections let a format grow. They end whatever holds them, and their tags rise:
//
//	(tag length bytes)...

// A Tag says what a section holds. It is above zero, and is never given another meaning.
type Tag uint64

// AppendSection appends one section.
func AppendSection(b []byte, tag Tag, content []byte) []byte {
	return AppendBytes(AppendUint(b, tag), content)
}

// Sections reads the rest of the input, and calls read with each section. That has to
// consume its content. To pass over a tag that it does not know, it calls Skip.
func (r *Reader) Sections(read func(Tag, *Reader)) {
	for last := Tag(0); r.Len() > 0; {
		tag, content := Tag(r.Uint()), NewReader(r.Bytes())
		if tag <= last || r.Failed() {
			r.Fail()
			return
		}
		if read(tag, content); content.Finish() != nil {
			r.Fail()
		}
		last = tag
	}
}

// Skip drops the rest of the input.
func (r *Reader) Skip() { r.rest = nil }

package chain

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
)

// ParseProof reads the JSON of a receipt or an extension. Spacing and the order of
// fields are free. All else must be as it was written, so that no other reader can
// see in a document what this one did not check.
func ParseProof[T Receipt | Extension](document []byte) (proof T, err error) {
	if err := json.Unmarshal(document, &proof); err != nil {
		return proof, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return proof, checkSpelling(proof, document)
}

// checkSpelling checks that a document has just the fields of the value that it was read into.
func checkSpelling(value any, document []byte) error {
	written, err := json.Marshal(value)
	if err == nil && (countTokens(written) != countTokens(document) || !reflect.DeepEqual(tokensOf(written), tokensOf(document))) {
		err = fmt.Errorf("%w: a field is unknown, missing, repeated or spelt in another way than it was written", ErrMalformed)
	}
	return err
}

// countTokens sees a repeated field of valid JSON, which decoding would hide.
func countTokens(document []byte) (count int) {
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber() // or one that no float holds would end the count
	for _, err := decoder.Token(); err == nil; _, err = decoder.Token() {
		count++
	}
	return count
}

// tokensOf decodes valid JSON, and leaves its numbers as they are written.
func tokensOf(document []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	_ = decoder.Decode(&value)
	return value
}

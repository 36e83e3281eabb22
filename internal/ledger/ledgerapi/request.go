package ledgerapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/synod/synod/internal/ledger/chain"
	"github.com/synod/synod/ledger"
)

// A request keeps the first error among its parameters.
type request struct {
	*http.Request
	ctx context.Context // ends after requestTimeout
	err error
}

// read decodes a part of the path or of the query, and reports whether it was given.
func (r *request) read(name string, into encoding.TextUnmarshaler) bool {
	text := cmp.Or(r.PathValue(name), r.URL.Query().Get(name))
	if text == "" {
		return false
	}
	if err := into.UnmarshalText([]byte(text)); err != nil && r.err == nil {
		r.err = fmt.Errorf("%w: %s: %w", errBadRequest, name, err)
	}
	return true
}

type number uint64

func (n *number) UnmarshalText(text []byte) error {
	value, err := strconv.ParseUint(string(text), 10, 64)
	if *n = number(value); err != nil {
		return fmt.Errorf("%.40q is not a whole number", text)
	}
	return nil
}

func readJSON(body io.Reader) ([]ledger.Transaction, error) {
	var request appendRequest
	decoder := strictDecoder(body)
	err := decoder.Decode(&request)
	if err == nil && (len(request.Transactions) == 0 || decoder.More()) {
		err = errors.New(`the body must be one object, with a list of "transactions"`)
	}
	return request.Transactions, err
}

func strictDecoder(r io.Reader) *json.Decoder {
	decoder := json.NewDecoder(r)
	decoder.DisallowUnknownFields()
	return decoder
}

// A transactionList is read no further than a block could hold. Three bytes of JSON
// make a transaction, which takes thirty times that in memory.
type transactionList []ledger.Transaction

func (l *transactionList) UnmarshalJSON(list []byte) error {
	most, decoder := ledger.MaxBlock/chain.Weight(ledger.Transaction{}), strictDecoder(bytes.NewReader(list))
	if start, _ := decoder.Token(); start != json.Delim('[') { // the JSON is valid
		return errors.New(`"transactions" must be a list`)
	}
	for *l = nil; decoder.More(); {
		if len(*l) == most {
			return fmt.Errorf("%w: one append takes %d transactions at most", ledger.ErrTooLarge, most)
		}
		var tx ledger.Transaction
		if err := decoder.Decode(&tx); err != nil {
			return err
		}
		*l = append(*l, tx)
	}
	return nil
}

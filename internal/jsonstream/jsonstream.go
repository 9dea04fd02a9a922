// Package jsonstream walks JSON that is too large to decode at once.
package jsonstream

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// maxValue bounds what is held in memory at once.
const maxValue = 16 << 20

// NewDecoder returns a decoder that refuses a value of more than 16 MiB, unless it
// is walked.
func NewDecoder(r io.Reader) *json.Decoder {
	bounded := &boundedReader{r: r}
	bounded.dec = json.NewDecoder(bounded)
	return bounded.dec
}

type boundedReader struct {
	r    io.Reader
	dec  *json.Decoder
	read int64
}

func (b *boundedReader) Read(p []byte) (int, error) {
	if b.read-b.dec.InputOffset() > maxValue {
		return 0, errors.New("a value is larger than the limit of 16 MiB")
	}
	n, err := b.r.Read(p)
	b.read += int64(n)
	return n, err
}

// Fields calls read for each field of the object that comes next. read must
// take the field's value from dec.
func Fields(dec *json.Decoder, read func(name string) error) error {
	return each(dec, '{', func() error {
		token, err := dec.Token()
		if name, ok := token.(string); ok {
			return read(name)
		}
		return err
	})
}

// Items calls read for each item of the array that comes next.
func Items(dec *json.Decoder, read func() error) error { return each(dec, '[', read) }

// Skip passes the value that comes next.
func Skip(dec *json.Decoder) error { return dec.Decode(new(json.RawMessage)) }

// Place adds to an error from dec where it happened.
func Place(dec *json.Decoder, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("at byte %d: it is cut off", dec.InputOffset())
	default:
		return fmt.Errorf("at byte %d: %w", dec.InputOffset(), err)
	}
}

func each(dec *json.Decoder, open json.Delim, read func() error) error {
	token, err := dec.Token()
	if err == nil && token != open {
		return fmt.Errorf("found %v in place of %v", token, open)
	}
	for err == nil && dec.More() {
		err = read()
	}
	if err == nil {
		_, err = dec.Token()
	}
	return err
}

// Package jsonstream walks JSON that is too large to decode at once.
package jsonstream

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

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

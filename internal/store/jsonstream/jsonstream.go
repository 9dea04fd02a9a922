// Package jsonstream walks JSON that is too large to decode at once.
//
// It is built on encoding/json/v2, whose decoder can stop between any two tokens.
package jsonstream

import (
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
)

// maxValue bounds what is held in memory at once.
const maxValue = 16 << 20

var errTooLarge = errors.New("a value is larger than the limit of 16 MiB")

// options take whatever package json or a JVM writes.
var options = json.JoinOptions(
	jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), jsonv1.FormatDurationAsNano(true),
)

// A Raw is a value that is kept as its text.
type Raw = jsontext.Value

// A Decoder reads one stream. It refuses a value of more than 16 MiB, unless that is walked.
type Decoder struct {
	in  limitedReader
	dec *jsontext.Decoder
}

// NewDecoder returns a decoder of r.
func NewDecoder(r io.Reader) *Decoder {
	d := &Decoder{in: limitedReader{r: r}}
	d.dec = jsontext.NewDecoder(&d.in, options)
	return d
}

// A limitedReader fails with errTooLarge once it has given the bytes that are left.
type limitedReader struct {
	r    io.Reader
	left int
}

func (l *limitedReader) Read(p []byte) (int, error) {
	if l.left <= 0 {
		return 0, errTooLarge
	}
	n, err := l.r.Read(p[:min(len(p), l.left)])
	l.left -= n
	return n, err
}

// next returns the underlying decoder, which may read another maxValue bytes.
func (d *Decoder) next() *jsontext.Decoder {
	d.in.left = maxValue
	return d.dec
}

// Decode reads the value that comes next into v.
func Decode[T any](d *Decoder, v *T) error { return json.UnmarshalDecode(d.next(), v) }

// Parse decodes into v a value that was kept as its text.
func Parse[T any](raw Raw, v *T) error { return json.Unmarshal(raw, v, options) }

// Skip passes the value that comes next.
func (d *Decoder) Skip() error { return d.next().SkipValue() }

// Fields calls read for each field of the object that comes next. read must
// take the field's value.
func (d *Decoder) Fields(read func(name string) error) error {
	return d.each(jsontext.BeginObject, jsontext.EndObject, func() error {
		name, err := d.next().ReadToken()
		if err != nil {
			return err
		}
		return read(name.String())
	})
}

// Items calls read for each item of the array that comes next.
func (d *Decoder) Items(read func() error) error {
	return d.each(jsontext.BeginArray, jsontext.EndArray, read)
}

func (d *Decoder) each(begin, end jsontext.Token, read func() error) error {
	token, err := d.next().ReadToken()
	if err == nil && token.Kind() != begin.Kind() {
		return fmt.Errorf("found another value in place of %v…%v", begin, end)
	}
	for err == nil && d.next().PeekKind() != end.Kind() {
		err = read()
	}
	if err == nil {
		_, err = d.next().ReadToken()
	}
	return err
}

// Offset returns how many bytes have been decoded.
func (d *Decoder) Offset() int64 { return d.dec.InputOffset() }

// Place words an error of the decoding, with where it happened.
func (d *Decoder) Place(err error) error {
	if err == nil {
		return nil
	}
	// The library's own words are for a programmer, and change from run to run.
	offset := d.Offset()
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("it is cut off")
	} else if errors.Is(err, errTooLarge) {
		err = errTooLarge
	} else if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset, err = syntax.ByteOffset, syntax.Err
	} else if unfit, ok := errors.AsType[*json.SemanticError](err); ok {
		err = fmt.Errorf("the value at %.200q does not fit the format", unfit.JSONPointer)
	}
	return fmt.Errorf("at byte %d: %w", offset, err)
}

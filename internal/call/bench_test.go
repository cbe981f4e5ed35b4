package call_test

import (
	"math/big"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func BenchmarkCall(b *testing.B) {
	large := strings.Repeat("0123456789abcdef", 16<<10)
	for _, c := range []struct {
		name  string
		value any
	}{
		{"struct", sampleOrder()},
		{"verified", struct {
			order
			Sum *big.Int
		}{sampleOrder(), big.NewInt(5)}},
		{"string256K", large},
		{"field256K", box[string]{large}},
	} {
		s, data, err := encodeOne(b, nil, c.value)
		require.NoError(b, err)
		in := []reflect.Value{{}, reflect.ValueOf(c.value)}
		run := func(name string, op func() error) {
			b.Run(name+"/"+c.name, func(b *testing.B) {
				b.ReportAllocs()
				b.SetBytes(int64(len(data)))
				for b.Loop() {
					if err := op(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
		run("Encode", func() error { _, err := s.Encode(in); return err })
		run("Decode", func() error { _, err := s.Decode(data); return err })
	}
}

package store_test

import (
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/store"
	"github.com/jetoutbox/outbox/listener"
)

func FuzzAFailureIsRememberedWhateverWasStored(f *testing.F) {
	var full []byte
	for attempt := range 5 {
		full = store.Remember(full, listener.Failure{Attempt: attempt, Error: "e", Fatal: attempt == 2})
	}
	f.Add(full, "plain")
	f.Add([]byte("[{},{},{},{},{},{},null]"), "\x00\xff")
	f.Add([]byte("[{"), strings.Repeat("é", 5000))
	f.Add([]byte("null"), "")
	// Go reads these times, but will not write them.
	f.Add([]byte(`[{"at":"2027-01-01T00:00:00+24:00"}]`), "e")
	f.Add([]byte(`[{"at":"2027-01-01T00:00:00-23:60"}]`), "e")
	f.Fuzz(func(t *testing.T, stored []byte, text string) {
		at := time.Unix(1_800_000_000, 0).UTC()
		data := store.Remember(stored, listener.Failure{At: at, Attempt: 9, Error: text})
		history := store.History(data)
		require.NotEmpty(t, history, "the engine reads the last failure")
		require.LessOrEqual(t, len(history), 5)
		last := history[len(history)-1]
		require.Equal(t, listener.Failure{At: at, Attempt: 9, Error: last.Error}, last)
		require.NotEmpty(t, store.SinceRetry(history))

		storable := func(s string) bool { return utf8.ValidString(s) && !strings.Contains(s, "\x00") }
		require.True(t, storable(string(data)))
		for limit, cleaned := range map[int]string{1 << 10: last.Error, 8 << 10: store.CleanError(text)} {
			require.True(t, storable(cleaned))
			require.LessOrEqual(t, len(cleaned), limit)
			if storable(text) && len(text) <= limit {
				require.Equal(t, text, cleaned)
			}
		}
	})
}

func FuzzAnIDIsReadBackAndOtherTextIsRefusedSafely(f *testing.F) {
	for _, seed := range []string{"1042-9f3c2a7b1d4e", "", "-", "1-", "1-9f3c", "99999999999999999999-9f3c2a7b1d4e", "1-9f3c2a7b1d4e-", "\x1b[2J\n"} {
		f.Add(seed, uint64(len(seed))<<58, uint64(len(seed)))
	}
	f.Fuzz(func(t *testing.T, text string, seq, nonce uint64) {
		id := store.ID{Seq: int64(seq >> 1), Nonce: int64(1<<47 | nonce%(1<<47))}
		back, err := store.ParseID(id.String())
		require.NoError(t, err)
		require.Equal(t, id, back)

		if _, err := store.ParseID(text); err != nil {
			require.Less(t, len(err.Error()), 1000)
			require.False(t, strings.ContainsFunc(err.Error(), unicode.IsControl), err)
		} else {
			require.Regexp(t, `^\+?\d+-[-+[:xdigit:]]{12}$`, text)
		}
	})
}

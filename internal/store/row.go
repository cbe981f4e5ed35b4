package store

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/jetoutbox/outbox/listener"
)

// Row is an entry as a worker needs it. Times are microseconds since 1970.
type Row struct {
	ID        ID
	CreatedAt int64
	RunAt     int64
	// Attempts counts failures, Losses expired leases, and Crashes the marked
	// starts that never ended.
	Attempts, Losses, Crashes int64
	Name, OrderKey, UniqueKey string
	Meta, Errors              []byte
	// Payload is nil when it is too large to come with a claim; see [Store.Load].
	Payload []byte
	Size    int64
}

// ID identifies an entry. Seq is its primary key, and orders the entries of a
// key. Nonce tells it from an entry of another table, or of a restored backup,
// so that receivers can use the whole as an idempotency key.
type ID struct{ Seq, Nonce int64 }

const nonceDigits = 12

func newNonce() int64 { return 1<<(4*nonceDigits-1) | rand.Int64N(1<<(4*nonceDigits-1)) }

// NewToken returns a value for fencing that no other claim has.
func NewToken() int64 { return 1 + rand.Int64N(1<<62) }

func (id ID) String() string {
	var buffer [40]byte
	return string(strconv.AppendInt(append(strconv.AppendInt(buffer[:0], id.Seq, 10), '-'), id.Nonce, 16))
}

// ParseID reads what [ID.String] wrote.
func ParseID(text string) (ID, error) {
	seq, nonce, _ := strings.Cut(text, "-")
	s, seqErr := strconv.ParseInt(seq, 10, 64)
	n, nonceErr := strconv.ParseInt(nonce, 16, 64)
	if seqErr != nil || nonceErr != nil || len(nonce) != nonceDigits {
		return ID{}, fmt.Errorf("%.60q is not an entry id, which looks like 1042-9f3c2a7b1d4e", text)
	}
	return ID{s, n}, nil
}

// ChannelMark begins the name, and the queue, of a channel's entries.
const ChannelMark = "@"

// orderHash stands for an ordering key in indexes and locks. All tasks share
// their keys, and each channel has its own. Two keys with one hash would merely
// share an order.
func orderHash(name, key string) int64 {
	if strings.HasPrefix(name, ChannelMark) {
		return hash(name + "\x00" + key)
	}
	return hash(key)
}

// hash is stored, so it must never change.
func hash(text string) int64 {
	sum := sha256.Sum256([]byte(text))
	return max(1, int64(binary.BigEndian.Uint64(sum[:])>>1))
}

// uniqueHash leads to a task's unique key, which is then compared in full.
func uniqueHash(name, key string) int64 { return hash(name + "\x00" + key) }

const (
	maxError        = 8 << 10
	maxHistoryError = 1 << 10
	maxHistory      = 5
)

// History decodes an entry's errors, oldest first. Damage there must not stop
// the entry, so it reads as no history.
func History(data []byte) []listener.Failure {
	var history []listener.Failure
	if len(data) == 0 || json.Unmarshal(data, &history) != nil {
		return nil
	}
	// Go reads some times that it refuses to write again.
	return slices.DeleteFunc(history, func(f listener.Failure) bool { _, err := f.At.MarshalJSON(); return err != nil })
}

// SinceRetry returns the failures that came after the entry was last dead.
func SinceRetry(history []listener.Failure) []listener.Failure {
	for i, f := range slices.Backward(history) {
		if f.Fatal {
			return history[i+1:]
		}
	}
	return history
}

// Remember returns the history with f added. The first failure since a retry
// always stays, as it tells for how long the entry has been failing.
func Remember(data []byte, f listener.Failure) []byte {
	f.Error = clean(f.Error, maxHistoryError)
	history := History(data)
	for len(history) >= maxHistory {
		oldest := 0
		if len(SinceRetry(history)) == len(history) {
			oldest = 1
		}
		history = slices.Delete(history, oldest, oldest+1)
	}
	history = append(history, f)
	data, _ = json.Marshal(history) // these fields always encode
	return data
}

// CleanError returns an error's text as it is stored.
func CleanError(text string) string { return clean(text, maxError) }

// clean makes text that every database accepts, of at most limit bytes.
func clean(text string, limit int) string {
	const cut = " [cut]"
	text = strings.ToValidUTF8(strings.ReplaceAll(text[:min(len(text), limit+1)], "\x00", "\uFFFD"), "\uFFFD")
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(cut)], "") + cut
}

// OrderHash is the hash of the entry's ordering key, or 0.
func (r *Row) OrderHash() int64 {
	if r.OrderKey == "" {
		return 0
	}
	return orderHash(r.Name, r.OrderKey)
}

// UniqueHash is the hash of the entry's unique key, or 0.
func (r *Row) UniqueHash() int64 {
	if r.UniqueKey == "" {
		return 0
	}
	return uniqueHash(r.Name, r.UniqueKey)
}

package chaos

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// The kinds of record. Each is followed by numbers.
const (
	recordAsk      = "ask"      // transaction: it is about to commit
	recordCommit   = "commit"   // transaction, calls, duplicates refused
	recordRollback = "rollback" // transaction
	recordUnknown  = "unknown"  // transaction
	recordRun      = "run"      // process, then the calls that one handler or sink was given
	recordThaw     = "thaw"     // process: it is frozen and about to go on
	recordUsage    = "usage"    // live heap bytes, goroutines
)

// journal is one file that all processes append to. That puts their records in
// one order, and a record outlives a process that is killed.
type journal struct{ file *os.File }

func openJournal(dir string) (journal, error) {
	file, err := os.OpenFile(filepath.Join(dir, "journal"), os.O_CREATE|os.O_RDWR|os.O_APPEND, 0o600)
	return journal{file}, err
}

// add marks both ends of the record, since SIGKILL can cut a write short.
func (j journal) add(kind string, numbers ...int64) {
	record := append([]byte{'\n'}, kind...)
	for _, n := range numbers {
		record = strconv.AppendInt(append(record, ' '), n, 10)
	}
	if _, err := j.file.Write(append(record, ';')); err != nil {
		panic(err)
	}
}

// transaction is what its producer saw. Times are places in the journal.
type transaction struct {
	outcome string // empty if the producer was killed first
	// It took its place in commit order between asked and answered.
	asked, answered int
}

// invocation is one call of a handler or sink.
type invocation struct {
	process int64
	// thaws is how often the process had been frozen by then.
	thaws int
	calls []int64
}

// history is a journal, read.
type history struct {
	transactions map[int64]transaction
	invocations  []invocation
	ran          map[int64]bool
	thaws        map[int64]int
	// confirmed counts the calls whose commit was answered.
	confirmed, duplicates, repeats int
	outcomes                       map[string]int
	heap, goroutines               series

	records int
	offset  int64
}

func newHistory() *history {
	return &history{transactions: map[int64]transaction{}, ran: map[int64]bool{}, thaws: map[int64]int{}, outcomes: map[string]int{}}
}

// follow reads the whole records that have been added since the last time.
func (h *history) follow(from io.ReaderAt) error {
	data, err := io.ReadAll(io.NewSectionReader(from, h.offset, math.MaxInt64-h.offset))
	if err != nil {
		return err
	}
	data = data[:bytes.LastIndexByte(data, ';')+1]
	h.offset += int64(len(data))
	for line := range strings.SplitSeq(string(data), "\n") {
		record, whole := strings.CutSuffix(line, ";")
		if !whole {
			continue
		}
		words := strings.Fields(record)
		numbers := make([]int64, len(words)-1)
		for i := range numbers {
			if numbers[i], err = strconv.ParseInt(words[i+1], 10, 64); err != nil {
				return fmt.Errorf("journal record %q: %w", record, err)
			}
		}
		h.note(words[0], numbers)
	}
	return nil
}

func (h *history) note(kind string, n []int64) {
	h.records++
	switch kind {
	case recordAsk:
		h.transactions[n[0]] = transaction{asked: h.records, answered: math.MaxInt}
	case recordCommit, recordRollback, recordUnknown:
		tx := h.transactions[n[0]]
		if tx.outcome = kind; kind == recordCommit {
			tx.answered = h.records
			h.confirmed += int(n[1])
			h.duplicates += int(n[2])
		}
		h.transactions[n[0]] = tx
		h.outcomes[kind]++
	case recordRun:
		h.invocations = append(h.invocations, invocation{n[0], h.thaws[n[0]], n[1:]})
		for _, id := range n[1:] {
			if h.ran[id] {
				h.repeats++
			}
			h.ran[id] = true
		}
	case recordThaw:
		h.thaws[n[0]]++
	case recordUsage:
		h.heap, h.goroutines = append(h.heap, n[0]), append(h.goroutines, n[1])
	}
}

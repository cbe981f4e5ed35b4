package jetoutbox

import (
	"cmp"
	"slices"
	"strings"
)

// QueueLoad is what this process holds of a queue or channel that it works.
type QueueLoad struct {
	// Name is the queue's, or "@" and the channel's.
	Name string
	// Held entries are running or about to. At Limit, new ones wait in the table.
	// Limit follows the pace of the handlers, up to a channel's Capacity.
	Held, Limit int
	// SinkError is set while a channel's sink is being backed off.
	SinkError error
}

// Pressure is Held as a share of Limit, from 0 to 1.
func (l QueueLoad) Pressure() float64 { return min(float64(l.Held)/float64(max(l.Limit, 1)), 1) }

// Load returns, by name, the queues and channels that Run is working in this
// process. It sends no query.
func (o *Outbox) Load() (loads []QueueLoad) {
	for _, e := range o.allEngines() {
		for _, q := range e.Status().Queues {
			loads = append(loads, QueueLoad{Name: q.Name, Held: q.Held, Limit: q.Limit, SinkError: q.Down})
		}
	}
	slices.SortFunc(loads, func(a, b QueueLoad) int { return cmp.Compare(a.Name, b.Name) })
	return loads
}

// heldByType is apart from Load, as it decodes the metadata of every event that is held.
func (o *Outbox) heldByType() map[string]map[string]int {
	counts := map[string]map[string]int{}
	for _, e := range o.allEngines() {
		for _, held := range e.Holdings() {
			typ := held.Name
			if strings.HasPrefix(held.Queue, channelMark) {
				meta, _ := decodeMetadata(held.Meta) // a corrupt event counts as one with no type
				typ = meta.Type
			}
			if counts[held.Queue] == nil {
				counts[held.Queue] = map[string]int{}
			}
			counts[held.Queue][typ]++
		}
	}
	return counts
}

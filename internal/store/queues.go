package store

import (
	"maps"
	"strings"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/internal/query"
)

// Queues has, by name, the queue that a task is known to be in. Workers go by the
// name alone, so once a task has moved, its older entries wait and pause with the
// new queue. The one stored with an entry counts only if its name is not known.
type Queues map[string]string

// Queues goes by live processes, then by this one's handlers, then by where a name was last worked.
func (n Notices) Queues(own Queues) Queues {
	known := maps.Clone(n.Former)
	maps.Copy(known, own)
	maps.Copy(known, n.Handlers)
	return known
}

// of returns an entry's queue.
func (q Queues) of(name, stored string) string {
	if queue, ok := q[name]; ok {
		return queue
	}
	if strings.HasPrefix(name, ChannelMark) {
		return name
	}
	return stored
}

// inQueue is the condition that an entry is in the queue.
func (s *Store) inQueue(known Queues, queue string, args *query.Args) jet.BoolExpression {
	var here, elsewhere []string
	for name, its := range known {
		if its == queue {
			here = append(here, name)
		} else {
			elsewhere = append(elsewhere, name)
		}
	}
	e := s.Entries
	return oneOf(e.Name, here, args).OR(e.Queue.EQ(args.Text(queue)).AND(jet.NOT(oneOf(e.Name, elsewhere, args))))
}

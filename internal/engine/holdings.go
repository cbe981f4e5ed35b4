package engine

// Holding is an entry that counts towards [QueueStatus.Held].
type Holding struct {
	Queue, Name string
	// Meta must not be changed.
	Meta []byte
}

// Holdings lists the entries that are running or about to, in no order.
func (e *Engine) Holdings() []Holding {
	r := e.running.Load()
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	all := make([]Holding, 0, len(r.items))
	for _, it := range r.items {
		if it.run != nil || !it.fenced { // or else it is settling
			all = append(all, Holding{it.lane.queue.Name, it.Name, it.Meta})
		}
	}
	return all
}

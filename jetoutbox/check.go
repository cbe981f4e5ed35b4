package jetoutbox

import (
	"cmp"
	"errors"

	"github.com/jetoutbox/outbox/internal/query"
	"github.com/jetoutbox/outbox/internal/store"
)

// Check reports what [New] would refuse, as far as that does not depend on the database.
func (c Config) Check() error {
	c, err := c.complete()
	_, modeErr := c.SchemaMode.storeMode()
	return errors.Join(err, modeErr, checkTableName(c.Table))
}

// Check reports what [NewChannel] would refuse for a channel of that name, as
// far as that does not depend on the outbox.
func (c ChannelConfig) Check(name string) error {
	channel := Channel{outbox: &Outbox{config: Config{Table: defaultTable}}}
	err := errors.Join(checkName("channel", cmp.Or(name, DefaultChannel)), channel.configure(c))
	return errors.Join(err, checkTableName(channel.config.Table))
}

// checkTableName needs no dialect, as only a schema's name depends on it.
func checkTableName(name string) error { return store.CheckTable(nil, query.Table{Name: name}) }

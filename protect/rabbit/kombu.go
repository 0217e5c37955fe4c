package rabbit

import (
	"context"
	"errors"

	"protect/protect/reading"
)

// mayBePlainKombu reports whether a connection has the defaults of Celery's messaging library, and
// not Celery's own: a worker has heartbeats, and more channels for gossip and remote control.
// Both give the same client name. Only a worker may hold messages that are due later.
func mayBePlainKombu(connection Object) bool {
	properties, _ := connection["client_properties"].(Object)
	return properties["product"] == reading.Celery && connection["channels"] == 1.0 && connection["timeout"] == 0.0
}

// lacksCelery looks for the exchange that Celery workers declare, if a connection leaves doubt.
// A gevent worker without heartbeats and gossip shows in no other way.
func (r *reader) lacksCelery(ctx context.Context, connections map[string]found[connection]) bool {
	for _, connection := range connections {
		if connection.shown.mayBePlainKombu {
			return r.lacksCeleryExchange(ctx)
		}
	}
	return false
}

func (r *reader) lacksCeleryExchange(ctx context.Context) bool {
	_, err := get[Object](ctx, r.client, columns("name"), "exchanges", r.vhost, "celery.pidbox")
	return errors.Is(err, ErrNotFound)
}

package diff

import (
	"context"
	"fmt"

	"protect/protect/rabbit"
	"protect/protect/rules"
)

// QueueNames lists the queues in places, on the brokers of file.
func QueueNames(ctx context.Context, file *rules.File, places []rules.Place) (ids []rules.ID, err error) {
	for _, place := range places {
		queues, err := queuesIn(ctx, file.Brokers[place.Broker], place.Vhost)
		if err != nil {
			return nil, fmt.Errorf("broker %s: %w", place.Broker, err)
		}
		for name := range queues {
			ids = append(ids, place.ID(name))
		}
	}
	return ids, nil
}

func queuesIn(ctx context.Context, broker *rules.Broker, vhost string) (map[string]rabbit.Object, error) {
	client, err := rabbit.Open(broker)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	return client.Names(ctx, vhost)
}

package rules

import (
	"slices"
	"strings"

	"protect/protect/rules/expr"
	"protect/protect/text"
)

// knownKeys lists the keys that a queue's JSON has on some RabbitMQ from 3.6 to 4.3, by
// the object that holds them. Objects that are not listed may hold any key.
var knownKeys = map[string][]string{
	"": strings.Fields(`arguments auto_delete backing_queue_status consumer_capacity consumer_details
		consumer_utilisation consumers deliveries delivery_limit disk_reads disk_writes down_slave_nodes durable
		effective_policy_definition exclusive exclusive_consumer_tag garbage_collection head_message_timestamp
		idle_since incoming internal internal_owner leader members memory message_bytes message_bytes_dlx
		message_bytes_paged_out message_bytes_persistent message_bytes_ram message_bytes_ready
		message_bytes_unacknowledged message_stats messages messages_details messages_dlx messages_paged_out
		messages_persistent messages_ram messages_ready messages_ready_details messages_ready_high
		messages_ready_normal messages_ready_ram messages_ready_returned messages_unacknowledged
		messages_unacknowledged_details messages_unacknowledged_ram name node online open_files operator_policy
		owner_pid_details policy publishers readers recoverable_slaves reductions reductions_details segments
		single_active_consumer_ctag single_active_consumer_tag slave_nodes state storage_version sync_messages
		synchronised_slave_nodes type vhost
		delayed_retry last_delayed_at messages_active_priorities messages_by_priority messages_delayed next_delayed_at`),
	"message_stats": strings.Fields(`ack ack_details deliver deliver_details deliver_get deliver_get_details
		deliver_no_ack deliver_no_ack_details disk_reads disk_reads_details disk_writes disk_writes_details get
		get_details get_empty get_empty_details get_no_ack get_no_ack_details publish publish_details redeliver
		redeliver_details`),
	"backing_queue_status": strings.Fields(`avg_ack_egress_rate avg_ack_ingress_rate avg_egress_rate avg_ingress_rate
		delta len mirror_seen mirror_senders mode next_deliver_seq_id next_seq_id num_pending_acks num_unconfirmed
		priority_lengths q1 q2 q3 q4 qi_buffer_num_up qi_buffer_size qs_buffer_size target_ram_count version`),
}

// otherNames are what the management page, AMQP clients and metrics call the commonest fields.
var otherNames = map[string]string{
	"ready": "messages_ready", "unacked": "messages_unacknowledged", "unacknowledged": "messages_unacknowledged",
	"messages_unack": "messages_unacknowledged", "messages_unacked": "messages_unacknowledged",
	"total": "messages", "depth": "messages", "length": "messages", "messages_total": "messages",
	"message_count": "messages", "messages_count": "messages", "consumer_count": "consumers", "consumers_count": "consumers",
}

// firstUnknown returns where a field leaves those that this release knows, or -1, and the keys
// that are known there.
func firstUnknown(field expr.Field) (at int, known []string) {
	for i, key := range field {
		parent := strings.Join(field[:i], ".")
		known, listed := knownKeys[parent]
		if strings.HasSuffix(parent, "_details") && parent != "owner_pid_details" {
			known, listed = []string{"rate"}, true
		}
		if listed && !slices.Contains(known, key) {
			return i, known
		}
	}
	return -1, nil
}

// KnownField reports whether a RabbitMQ that this release knows has the field.
func KnownField(field expr.Field) bool {
	at, _ := firstUnknown(field)
	return at < 0
}

// Misspelt reports whether a field is a mistake for a known one, and which. A field that is like
// none of them is no mistake: it may be that of a newer RabbitMQ.
func Misspelt(field expr.Field) (meant string, misspelt bool) {
	at, known := firstUnknown(field)
	if at < 0 {
		return "", false
	}
	key := field[at]
	var right expr.Field // in place of field[:at+1]
	switch {
	case at == 0 && slices.Contains(knownKeys["message_stats"], key):
		right = expr.Field{"message_stats", key}
	case at == 0 && slices.Contains(knownKeys["backing_queue_status"], key):
		right = expr.Field{"backing_queue_status", key}
	case at == 0 && otherNames[key] != "":
		right = expr.Field{otherNames[key]}
	case text.SlipFor(key, known) != "":
		right = append(slices.Clone(field[:at]), text.SlipFor(key, known))
	case at == 1 && field[0] == "message_stats" && strings.HasPrefix(key, "messages") && KnownField(field[1:2]):
		right = expr.Field{key}
	default:
		return "", false
	}
	return slices.Concat(right, field[at+1:]).String(), true
}

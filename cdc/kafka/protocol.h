/*
 * protocol: what the Kafka sink tells the Kafka source beyond a format's own words. It travels in headers, so other
 * consumers see only the format. This is a stored format: see ARCHITECTURE.md before changing it.
 */
#pragma once

enum { PROTOCOL_VERSION = 1 };

enum message_format { MESSAGE_JSON, MESSAGE_TEXT, MESSAGE_DEBEZIUM, MESSAGE_CANAL, MESSAGE_MAXWELL };
#define MESSAGE_FORMATS "json", "text", "debezium_json", "canal_json", "maxwell_json"

/* Where the change lies in the source's log, as "LOG OFFSET NUMBER MS"; or AT_COPY, during a copy. */
#define HEADER_AT "st_agent.at"
#define AT_COPY "copy"

/* {"before.COLUMN" or "after.COLUMN": text}, for values that the format cannot hold, such as a zero date. */
#define HEADER_EXACT "st_agent.exact"

/*
 * An event, sent to every partition of the topic, with nothing in flight on either side of it:
 *
 *   {"event": NAME, "version": of the protocol from here on, "id": a number that rises,
 *    "partitions": how many got it, "table": as table_save() gives it}
 *
 *   create    the table starts empty
 *   copy      the same, and until `copied` only its messages at AT_COPY count
 *   alter     with "fills": {COLUMN: hex}
 *   cascade   with "foreign_key", "before" and "after" (lists of hex or null), and "children" (their paths)
 *   truncate, drop
 */
#define HEADER_EVENT "st_agent.event"

/* Debezium's stand-in for a value that the log left out. */
#define UNAVAILABLE "__debezium_unavailable_value"

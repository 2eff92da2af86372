/* gtid: global transaction ids and sets of them. MySQL's are UUID[:tag]:number, MariaDB's domain-server-number. */
#pragma once

#include "cdc/mysql/wire.h"
#include "lib/buf.h"

enum { GTID_TAG_MAX = 32 };

/* What numbers its transactions in one sequence. It is compared as bytes, so unused ones are zero. */
struct gtid_origin {
	uint32_t domain;
	uint8_t uuid[16];
	char tag[GTID_TAG_MAX + 3];
	bool is_domain;
};

struct gtid {
	struct gtid_origin origin;
	uint32_t server; /* in a domain */
	uint64_t number;
};

struct gtid_range {
	uint64_t first, last;
};

/* A domain has one range, from 0 to its latest number. */
struct gtid_member {
	struct gtid_origin origin;
	uint32_t server;
	VEC(struct gtid_range) ranges; /* in order, with gaps between them */
};

/* Zero is empty. */
struct gtid_set {
	VEC(struct gtid_member) members;
};

void gtid_set_add(struct gtid_set *set, const struct gtid *gtid);
bool gtid_set_has(const struct gtid_set *set, const struct gtid *gtid);
bool gtid_set_includes(const struct gtid_set *outer, const struct gtid_set *inner);
bool gtid_set_overlaps(const struct gtid_set *a, const struct gtid_set *b);
void gtid_set_merge(struct gtid_set *set, const struct gtid_set *more);
void gtid_set_free(struct gtid_set *set);

/* Adds a set as either server prints it. The #thread after a range of @@gtid_owned is passed over. */
bool gtid_set_parse(struct gtid_set *set, const char *text);
void gtid_set_print(struct buf *out, const struct gtid_set *set);

/* MySQL's binary form, as in a dump request and in the event at the head of each file. */
void gtid_set_encode(struct buf *out, const struct gtid_set *set);
bool gtid_set_decode(struct gtid_set *set, struct slice bytes);
/* MariaDB's event at the head of each file. */
bool gtid_list_decode(struct gtid_set *set, struct slice bytes);

/* 36 characters, and no NUL. */
void gtid_uuid_print(char *out, const uint8_t bytes[16]);

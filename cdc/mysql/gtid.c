#include "cdc/mysql/gtid.h"

#include "lib/encode.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

enum { TAGGED_FORMAT = 1, UUID_TEXT_LEN = 36 };

static struct gtid_member *find_member(const struct gtid_set *set, const struct gtid_origin *origin)
{
	for (size_t i = 0; i < set->members.count; i++)
		if (memcmp(&set->members.items[i].origin, origin, sizeof *origin) == 0)
			return &set->members.items[i];
	return NULL;
}

/* Members are kept by UUID and then tag, with the untagged first, which is the order that MySQL asks for. */
static struct gtid_member *need_member(struct gtid_set *set, const struct gtid_origin *origin)
{
	struct gtid_member *member = find_member(set, origin);
	if (member != NULL)
		return member;
	VEC_PUSH(&set->members, (struct gtid_member){ 0 });
	member = &set->members.items[set->members.count - 1];
	for (; member > set->members.items && memcmp(&member[-1].origin, origin, sizeof *origin) > 0; member--)
		member[0] = member[-1];
	*member = (struct gtid_member){ .origin = *origin };
	return member;
}

/* The index of the first range that ends at or after `number`. */
static size_t find_range(const struct gtid_member *member, uint64_t number)
{
	size_t low = 0, high = member->ranges.count;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (member->ranges.items[middle].last < number)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void add_range(
    struct gtid_set *set, const struct gtid_origin *origin, uint32_t server, struct gtid_range range)
{
	struct gtid_member *member = need_member(set, origin);
	member->server = server;
	if (origin->is_domain) {
		member->ranges.count = 0;
		range.first = 0;
	}
	size_t at = find_range(member, range.first - (range.first > 0)), past = at, count = member->ranges.count;
	for (; past < count && member->ranges.items[past].first - 1 <= range.last; past++) {
		range.first = MIN(range.first, member->ranges.items[past].first);
		range.last = MAX(range.last, member->ranges.items[past].last);
	}
	if (past == at)
		VEC_PUSH(&member->ranges, range);
	memmove(member->ranges.items + at + 1, member->ranges.items + past, (count - past) * sizeof range);
	member->ranges.items[at] = range;
	member->ranges.count = at + 1 + count - past;
}

void gtid_set_add(struct gtid_set *set, const struct gtid *gtid)
{
	add_range(set, &gtid->origin, gtid->server, (struct gtid_range){ gtid->number, gtid->number });
}

/* The range of `member` in which `range` starts or that follows its start, if any. */
static const struct gtid_range *range_near(const struct gtid_member *member, struct gtid_range range)
{
	size_t at = member ? find_range(member, range.first) : 0;
	return member && at < member->ranges.count ? &member->ranges.items[at] : NULL;
}

static bool member_covers(const struct gtid_member *member, struct gtid_range range)
{
	const struct gtid_range *near = range_near(member, range);
	return near != NULL && near->first <= range.first && range.last <= near->last;
}

bool gtid_set_has(const struct gtid_set *set, const struct gtid *gtid)
{
	return member_covers(find_member(set, &gtid->origin), (struct gtid_range){ gtid->number, gtid->number });
}

bool gtid_set_includes(const struct gtid_set *outer, const struct gtid_set *inner)
{
	for (size_t i = 0; i < inner->members.count; i++) {
		const struct gtid_member *member = &inner->members.items[i];
		const struct gtid_member *cover = find_member(outer, &member->origin);
		for (size_t j = 0; j < member->ranges.count; j++)
			if (!member_covers(cover, member->ranges.items[j]))
				return false;
	}
	return true;
}

bool gtid_set_overlaps(const struct gtid_set *a, const struct gtid_set *b)
{
	for (size_t i = 0; i < a->members.count; i++) {
		const struct gtid_member *member = &a->members.items[i], *other = find_member(b, &member->origin);
		for (size_t j = 0; j < member->ranges.count; j++) {
			const struct gtid_range *near = range_near(other, member->ranges.items[j]);
			if (near != NULL && near->first <= member->ranges.items[j].last)
				return true;
		}
	}
	return false;
}

void gtid_set_merge(struct gtid_set *set, const struct gtid_set *more)
{
	for (size_t i = 0; i < more->members.count; i++) {
		const struct gtid_member *member = &more->members.items[i];
		for (size_t j = 0; j < member->ranges.count; j++)
			add_range(set, &member->origin, member->server, member->ranges.items[j]);
	}
}

void gtid_set_free(struct gtid_set *set)
{
	VEC_FOREACH (member, &set->members)
		VEC_FREE(&member->ranges);
	VEC_FREE(&set->members);
}

static bool parse_number(const char **text, uint64_t *number)
{
	char *end;
	if (!isdigit((unsigned char)**text))
		return false;
	errno = 0;
	*number = strtoull(*text, &end, 10);
	*text = end;
	return errno == 0;
}

static bool parse_after(const char **text, char mark, uint64_t *number)
{
	return **text == mark && (++*text, parse_number(text, number));
}

static bool parse_uuid(const char **text, uint8_t *uuid)
{
	static const uint8_t starts[] = { 0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34 };
	if (strnlen(*text, UUID_TEXT_LEN) < UUID_TEXT_LEN)
		return false;
	for (size_t i = 0; i < COUNT(starts); i++)
		if (!hex_decode((char *)uuid + i, (struct slice){ *text + starts[i], 2 }))
			return false;
	*text += UUID_TEXT_LEN;
	return true;
}

static bool parse_tag(const char **text, struct gtid_origin *origin)
{
	size_t len = 0;
	memset(origin->tag, 0, sizeof origin->tag);
	for (; len < GTID_TAG_MAX && (isalnum((unsigned char)**text) || **text == '_'); ++*text)
		origin->tag[len++] = (char)tolower((unsigned char)**text);
	return len > 0;
}

static bool parse_ranges(struct gtid_set *set, struct gtid_origin *origin, const char **text)
{
	while (**text == ':') {
		struct gtid_range range;
		uint64_t thread;
		++*text;
		if (!parse_number(text, &range.first)) {
			if (!parse_tag(text, origin))
				return false;
			continue;
		}
		range.last = range.first;
		if ((**text == '-' && !parse_after(text, '-', &range.last)) ||
		    (**text == '#' && !parse_after(text, '#', &thread)) || range.first == 0 ||
		    range.last < range.first)
			return false;
		add_range(set, origin, 0, range);
	}
	return true;
}

static bool parse_domain(struct gtid_set *set, const char **text)
{
	uint64_t domain, server, number;
	if (!parse_number(text, &domain) || !parse_after(text, '-', &server) || !parse_after(text, '-', &number) ||
	    domain > UINT32_MAX || server > UINT32_MAX)
		return false;
	gtid_set_add(
	    set, &(struct gtid){ { .domain = (uint32_t)domain, .is_domain = true }, (uint32_t)server, number });
	return true;
}

bool gtid_set_parse(struct gtid_set *set, const char *text)
{
	static const char separators[] = ", \t\r\n";
	while (*(text += strspn(text, separators)) != '\0') {
		struct gtid_origin origin = { 0 };
		bool ok =
		    parse_uuid(&text, origin.uuid) ? parse_ranges(set, &origin, &text) : parse_domain(set, &text);
		if (!ok || strchr(separators, *text) == NULL)
			return false;
	}
	return true;
}

void gtid_uuid_print(char *out, const uint8_t bytes[16])
{
	for (size_t i = 0; i < 16; i++) {
		if (i == 4 || i == 6 || i == 8 || i == 10)
			*out++ = '-';
		*out++ = "0123456789abcdef"[bytes[i] >> 4];
		*out++ = "0123456789abcdef"[bytes[i] & 15];
	}
}

static void print_member(struct buf *out, const struct gtid_member *member, bool same_uuid)
{
	if (member->origin.is_domain) {
		buf_printf(
		    out, "%u-%u-%" PRIu64, member->origin.domain, member->server, member->ranges.items[0].last);
		return;
	}
	if (!same_uuid) {
		gtid_uuid_print(buf_reserve(out, UUID_TEXT_LEN), member->origin.uuid);
		out->len += UUID_TEXT_LEN;
	}
	if (member->origin.tag[0] != '\0')
		buf_printf(out, ":%s", member->origin.tag);
	for (size_t i = 0; i < member->ranges.count; i++) {
		buf_printf(out, ":%" PRIu64, member->ranges.items[i].first);
		if (member->ranges.items[i].last > member->ranges.items[i].first)
			buf_printf(out, "-%" PRIu64, member->ranges.items[i].last);
	}
}

void gtid_set_print(struct buf *out, const struct gtid_set *set)
{
	for (size_t i = 0; i < set->members.count; i++) {
		const struct gtid_member *member = &set->members.items[i];
		bool same_uuid = i > 0 && !member->origin.is_domain && !member[-1].origin.is_domain &&
		    memcmp(member->origin.uuid, member[-1].origin.uuid, sizeof member->origin.uuid) == 0;
		if (i > 0 && !same_uuid)
			buf_char(out, ',');
		print_member(out, member, same_uuid);
	}
}

/*
 * | members:8 | then each: | uuid:16 | ranges:8 | then each: | first:8 | last + 1:8 |
 * With tags, the count is | 1 | members:6 | 1 |, and twice the tag's length and the tag follow each UUID.
 */
void gtid_set_encode(struct buf *out, const struct gtid_set *set)
{
	uint64_t count = set->members.count;
	bool tagged = false;
	for (size_t i = 0; i < count; i++)
		tagged |= set->members.items[i].origin.tag[0] != '\0';
	wire_append(out, tagged ? (uint64_t)TAGGED_FORMAT << 56 | count << 8 | TAGGED_FORMAT : count, 8);
	for (size_t i = 0; i < count; i++) {
		const struct gtid_member *member = &set->members.items[i];
		buf_add(out, member->origin.uuid, sizeof member->origin.uuid);
		if (tagged) {
			wire_append(out, 2 * strlen(member->origin.tag), 1);
			buf_text(out, member->origin.tag);
		}
		wire_append(out, member->ranges.count, 8);
		for (size_t j = 0; j < member->ranges.count; j++) {
			wire_append(out, member->ranges.items[j].first, 8);
			wire_append(out, member->ranges.items[j].last + 1, 8);
		}
	}
}

bool gtid_set_decode(struct gtid_set *set, struct slice bytes)
{
	struct wire wire = wire_of(bytes);
	uint64_t count = wire_uint(&wire, 8);
	bool tagged = count >> 56 == TAGGED_FORMAT;
	for (count = tagged ? count << 8 >> 16 : count; count > 0 && !wire.bad; count--) {
		struct gtid_origin origin = { 0 };
		struct slice uuid = wire_bytes(&wire, sizeof origin.uuid);
		struct slice tag = wire_bytes(&wire, tagged ? wire_uint(&wire, 1) / 2 : 0);
		if (tag.len > GTID_TAG_MAX)
			return false;
		memcpy(origin.uuid, uuid.ptr, uuid.len);
		memcpy(origin.tag, tag.ptr, tag.len);
		for (uint64_t ranges = wire_uint(&wire, 8); ranges > 0; ranges--) {
			uint64_t first = wire_uint(&wire, 8), past = wire_uint(&wire, 8);
			if (first == 0 || past <= first)
				return false;
			add_range(set, &origin, 0, (struct gtid_range){ first, past - 1 });
		}
	}
	return !wire.bad;
}

/* | count:28 bits, flags:4 bits | then each: | domain:4 | server:4 | number:8 |, with a domain's latest last. */
bool gtid_list_decode(struct gtid_set *set, struct slice bytes)
{
	struct wire wire = wire_of(bytes);
	for (uint64_t count = wire_uint(&wire, 4) & 0x0fffffff; count > 0 && !wire.bad; count--) {
		struct gtid gtid = { .origin = { .domain = (uint32_t)wire_uint(&wire, 4), .is_domain = true } };
		gtid.server = (uint32_t)wire_uint(&wire, 4);
		gtid.number = wire_uint(&wire, 8);
		gtid_set_add(set, &gtid);
	}
	return !wire.bad;
}

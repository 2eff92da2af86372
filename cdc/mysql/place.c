#include "cdc/mysql/place.h"

#include "lib/encode.h"

#include <inttypes.h>
#include <stdio.h>

static const char born_key[] = "{\"born\":";

bool place_move(struct place *place, struct slice file, uint64_t offset)
{
	const char *dot = memrchr(file.ptr, '.', file.len);
	int64_t number;
	if (dot == NULL || file.len >= sizeof place->file ||
	    !parse_int((struct slice){ dot + 1, file.len - (size_t)(dot + 1 - file.ptr) }, &number) || number < 0)
		return false;
	if (!slice_equal(slice_of(place->file), file)) {
		memcpy(place->file, file.ptr, file.len);
		place->file[file.len] = '\0';
		place->file_born = 0;
	}
	place->at = (struct coordinate){ (uint64_t)number, MAX(offset, (uint64_t)FIRST_EVENT_OFFSET) };
	return true;
}

bool place_parse(struct place *place, const char *text)
{
	const char *colon = strrchr(text, ':');
	int64_t offset;
	return colon != NULL && parse_int(slice_of(colon + 1), &offset) && offset >= 0 &&
	    place_move(place, (struct slice){ text, (size_t)(colon - text) }, (uint64_t)offset);
}

static bool has_domains(const struct place *place)
{
	return place->gtids.members.count > 0 && place->gtids.members.items[0].origin.is_domain;
}

bool place_contains(const struct place *outer, const struct place *inner)
{
	bool same_log = outer->server[0] != '\0' && strcmp(outer->server, inner->server) == 0;
	/* MariaDB's numbers may go back unless gtid_strict_mode is on, so within one log its files know better. */
	if (outer->has_gtids && inner->has_gtids && !(same_log && has_domains(inner)))
		return gtid_set_includes(&outer->gtids, &inner->gtids);
	return same_log && !coordinate_before(outer->at, inner->at);
}

void place_set(struct place *to, const struct place *from)
{
	struct place copy = *from;
	copy.gtids = (struct gtid_set){ 0 };
	gtid_set_merge(&copy.gtids, &from->gtids);
	place_free(to);
	*to = copy;
}

void place_free(struct place *place)
{
	gtid_set_free(&place->gtids);
	*place = (struct place){ 0 };
}

bool place_load(struct place *place, const struct position *position, struct error *err)
{
	place_free(place);
	if (position->text == NULL || !place_parse(place, position->text) ||
	    (position->gtid != NULL && !gtid_set_parse(&place->gtids, position->gtid))) {
		error_set(err, ERROR_PERMANENT, "the stored position \"%s\" is not one of a binary log",
		    position->text ? position->text : "");
		return error_hint(
		    err, "If the job now has another source, run \"st-agent remove\" and start it afresh.");
	}
	snprintf(place->server, sizeof place->server, "%s", position->server ? position->server : "");
	place->has_gtids = position->gtid != NULL;
	place->time_ms = position->time_ms;
	if (position->note != NULL && strncmp(position->note, born_key, strlen(born_key)) == 0)
		place->file_born = strtoll(position->note + strlen(born_key), NULL, 10);
	return true;
}

void place_save(struct position *position, const struct place *place, const char *databases)
{
	struct buf gtids = { 0 };
	position_free(position);
	position->text = xprintf("%s:%" PRIu64, place->file, place->at.offset);
	if (place->has_gtids) {
		gtid_set_print(&gtids, &place->gtids);
		position->gtid = buf_string(&gtids);
	}
	position->server = place->server[0] ? xstrdup(place->server) : NULL;
	position->note =
	    xprintf("%s%" PRId64 ",\"databases\":%s}", born_key, place->file_born, databases ? databases : "null");
	position->time_ms = place->time_ms;
}

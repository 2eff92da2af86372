/* Time zones, through the C library and so the system's tz database. */
#include "lib/calendar.h"
#include "lib/map.h"

#include <stdio.h>
#include <time.h>

enum { CACHED_DAYS = 1024 };

struct zone {
	char *tz; /* the value of TZ that selects it; NULL for a fixed offset */
	int32_t offset;
	/* Days throughout which the offset stays the same, as switching TZ reads a file. */
	struct cached_day {
		int64_t day;
		int32_t offset;
		bool known;
	} days[CACHED_DAYS];
};

static struct map zones; /* the host's is under "" */
static const struct zone *selected;

static void select_zone(const struct zone *zone)
{
	if (selected == zone)
		return;
	setenv("TZ", zone->tz, 1);
	tzset();
	selected = zone;
}

/* Reads +8, +08, +0800 and +08:00. */
static bool parse_offset(const char *text, int32_t *offset)
{
	if (strncmp(text, "GMT", 3) == 0 || strncmp(text, "UTC", 3) == 0)
		text += 3;
	if (*text == '\0' || strcmp(text, "Z") == 0)
		return true;
	if ((*text != '+' && *text != '-') || text[1] < '0' || text[1] > '9')
		return false;
	char *end;
	long hours = strtol(text + 1, &end, 10), minutes = 0;
	if (end - text == 5) {
		minutes = hours % 100;
		hours /= 100;
	} else if (*end == ':' && strlen(end) == 3) {
		minutes = strtol(end + 1, &end, 10);
	}
	if (*end != '\0' || hours > 18 || minutes < 0 || minutes > 59)
		return false;
	*offset = (int32_t)(hours * 3600 + minutes * 60) * (*text == '-' ? -1 : 1);
	return true;
}

/* The C library takes an unknown name for UTC, so look for the zone's file. */
static bool in_database(const char *name)
{
	const char *folder = getenv("TZDIR");
	char magic[4] = "", *path = xprintf("%s/%s", folder ? folder : "/usr/share/zoneinfo", name);
	FILE *file = strchr(name, '.') == NULL && *name != '/' ? fopen(path, "re") : NULL;
	bool found = file && fread(magic, sizeof magic, 1, file) == 1 && memcmp(magic, "TZif", 4) == 0;
	if (file != NULL)
		fclose(file);
	free(path);
	return found;
}

static struct zone *add_zone(const char *name, char *tz, int32_t offset)
{
	struct zone *zone = NEW(struct zone);
	zone->tz = tz;
	zone->offset = offset;
	map_put(&zones, name, zone);
	return zone;
}

struct zone *zone_find(const char *name, struct error *err)
{
	if (map_count(&zones) == 0) {
		const char *host = getenv("TZ");
		select_zone(add_zone("", xstrdup(host ? host : ":/etc/localtime"), 0));
	}
	struct zone *zone = map_get(&zones, name ? name : "");
	int32_t offset = 0;
	if (zone != NULL || name == NULL)
		return zone;
	if (parse_offset(name, &offset))
		return add_zone(name, NULL, offset);
	if (in_database(name))
		return add_zone(name, xprintf(":%s", name), 0);
	error_set(err, ERROR_JOB, "unknown time zone \"%s\"", name);
	error_hint(err, "write a tz database name such as Europe/Berlin, or UTC, or GMT+08:00");
	return NULL;
}

static int32_t look_up(const struct zone *zone, time_t utc)
{
	struct tm fields = { 0 };
	select_zone(zone);
	localtime_r(&utc, &fields);
	return (int32_t)fields.tm_gmtoff;
}

static int32_t offset_at(struct zone *zone, int64_t utc)
{
	if (zone->tz == NULL)
		return zone->offset;
	int64_t day = floor_div(utc, DAY_SECONDS);
	struct cached_day *cached = &zone->days[floor_mod(day, CACHED_DAYS)];
	if (!cached->known || cached->day != day) {
		int32_t offset = look_up(zone, day * DAY_SECONDS);
		if (offset != look_up(zone, (day + 1) * DAY_SECONDS - 1))
			return look_up(zone, utc);
		*cached = (struct cached_day){ day, offset, true };
	}
	return cached->offset;
}

struct moment zone_show(struct zone *zone, struct moment instant)
{
	int64_t utc = instant.seconds - instant.offset;
	int32_t offset = offset_at(zone, utc);
	return (struct moment){ utc + offset, instant.nanos, offset };
}

struct moment zone_resolve(struct zone *zone, struct moment wall)
{
	int32_t before = offset_at(zone, wall.seconds - DAY_SECONDS);
	int32_t after = offset_at(zone, wall.seconds + DAY_SECONDS);
	bool later = before != after && offset_at(zone, wall.seconds - before) != before &&
	    offset_at(zone, wall.seconds - after) == after;
	return (struct moment){ wall.seconds - (later ? after : before), wall.nanos, 0 };
}

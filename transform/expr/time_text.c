/* Between dates and text, by Java's patterns, and between dates and seconds since 1970. */
#include "lib/date_pattern.h"
#include "transform/expr/function.h"

#define USUAL_PATTERN SLICE("yyyy-MM-dd HH:mm:ss")

static struct slice pattern_at(const struct expr *call, size_t index, struct slice preset)
{
	return call->count > index ? call->values[index].text : preset;
}

/* The zone that an argument names, or else `preset`. NULL after a failure. */
static struct zone *zone_at(struct expr *call, size_t index, struct zone *preset)
{
	if (call->count <= index)
		return preset;
	struct buf *name = result_start(call);
	buf_add(name, call->values[index].text.ptr, call->values[index].text.len);
	struct zone *zone = zone_find(buf_string(name), call->program->err);
	if (zone == NULL)
		call_fail(call, "unknown time zone");
	return zone;
}

static bool format(struct expr *call, struct slice pattern, enum pattern_style style, struct moment wall,
    enum type_kind kind, struct datum *out)
{
	unsigned parts = moment_parts(kind == TYPE_INSTANT ? TYPE_ZONED : kind);
	if (!date_pattern_format(result_start(call), pattern, style, wall, parts))
		return call_fail(
		    call, "the pattern is wrong, or asks for a field that a %s lacks", type_kind_name(kind));
	return result_finish(call, out);
}

static bool run_format(struct expr *call, struct datum *out)
{
	enum type_kind kind = call->args[0]->type.kind;
	bool old = call->program->dialect == FLINK && kind >= TYPE_TIMESTAMP;
	struct moment wall;
	return wall_clock(call, 0, &wall) &&
	    format(call, call->values[1].text, old ? PATTERN_OLD : PATTERN_NEW, wall, kind, out);
}

static bool run_format_in_zone(struct expr *call, struct datum *out)
{
	enum type_kind kind = call->args[0]->type.kind;
	struct zone *zone = zone_at(call, call->count - 1, NULL);
	struct moment moment = call->values[0].moment;
	return zone != NULL && check_range(call, moment) &&
	    format(call, call->count > 2 ? call->values[1].text : USUAL_PATTERN, PATTERN_NEW,
	        kind >= TYPE_INSTANT ? zone_show(zone, moment) : moment, kind, out);
}

static bool run_first(struct expr *call, struct datum *out)
{
	*out = call->values[0];
	return true;
}

static bool check_to_char(struct expr *call)
{
	if (call->count > 1 && is_temporal(call->args[0]->type.kind))
		return fit_argument(call, 1, 'p');
	call->run = run_first;
	return fit_argument(call, 0, 's');
}

/* The variant is the pattern's style, here and below. */
static bool run_from_seconds(struct expr *call, struct datum *out)
{
	struct zone *zone = zone_at(call, 2, call->program->zone);
	struct moment instant = { .seconds = call->values[0].integer };
	return zone != NULL && check_range(call, instant) &&
	    format(call, pattern_at(call, 1, USUAL_PATTERN), call->function->variant, zone_show(zone, instant),
	        TYPE_INSTANT, out);
}

static unsigned parse(const struct expr *call, struct slice preset, struct moment *moment)
{
	return date_pattern_parse(
	    call->values[0].text, pattern_at(call, 1, preset), call->function->variant, moment);
}

static bool unreadable(struct expr *call, struct slice preset)
{
	struct slice pattern = pattern_at(call, 1, preset);
	return call_fail(
	    call, "unparseable date: the text does not fit the pattern \"%.*s\"", (int)pattern.len, pattern.ptr);
}

static struct moment to_instant(struct zone *zone, struct moment moment, unsigned parts)
{
	return parts & MOMENT_OFFSET ? (struct moment){ moment.seconds - moment.offset, moment.nanos, 0 }
	                             : zone_resolve(zone, moment);
}

static bool run_to_seconds(struct expr *call, struct datum *out)
{
	struct moment moment;
	unsigned parts = parse(call, USUAL_PATTERN, &moment);
	out->integer = parts ? to_instant(call->program->zone, moment, parts).seconds : INT64_MIN;
	return true;
}

static bool run_instant_seconds(struct expr *call, struct datum *out)
{
	struct moment moment = call->values[0].moment;
	out->integer = moment.seconds - moment.offset;
	return check_range(call, moment);
}

static bool check_to_seconds(struct expr *call)
{
	if (!is_temporal(call->args[0]->type.kind))
		return fit_argument(call, 0, 's');
	call->run = run_instant_seconds;
	return fit_argument(call, 0, 'I');
}

static bool run_parse(struct expr *call, struct datum *out)
{
	unsigned parts = parse(call, USUAL_PATTERN, &out->moment);
	if (parts == 0)
		return unreadable(call, USUAL_PATTERN);
	return datum_convert(
	    call, &SIMPLE_TYPE(parts & MOMENT_OFFSET ? TYPE_ZONED : TYPE_TIMESTAMP), &call->type, out);
}

static bool has_letters(struct slice pattern, const char *letters)
{
	return text_find(pattern, slice_of(letters), 0) != NULL;
}

/* A fraction of more than three digits needs a type that holds it. */
static bool check_fraction(struct expr *call)
{
	const struct expr *pattern = call->count > 1 ? call->args[1] : NULL;
	if (pattern && call->type.kind != TYPE_DATE && pattern->kind == EXPR_CONSTANT && !pattern->constant.null &&
	    has_letters(pattern->constant.text, "SSSS"))
		call->type.scale = has_letters(pattern->constant.text, "SSSSSSS") ? 9 : 6;
	return true;
}

static bool check_zeta_parse(struct expr *call)
{
	const struct expr *pattern = call->args[1];
	bool written = pattern->kind == EXPR_CONSTANT && !pattern->constant.null;
	bool date = written && has_letters(pattern->constant.text, "yy"),
	     time = written && has_letters(pattern->constant.text, "mm");
	call->type = (struct type){ .kind = !time ? TYPE_DATE
		    : date                        ? TYPE_TIMESTAMP
		                                  : TYPE_TIME,
		.scale = time ? 3 : 0 };
	return date || time ? check_fraction(call)
	                    : call_fail(call, "the pattern must be written out, and hold yy or mm");
}

static bool run_is_date(struct expr *call, struct datum *out)
{
	struct moment moment;
	out->integer = !call->values[0].null && !call->values[1].null && parse(call, USUAL_PATTERN, &moment) != 0;
	return true;
}

/* Of an instant, Flink gives the date in UTC. */
static bool run_to_date(struct expr *call, struct datum *out)
{
	if (call->args[0]->type.kind != TYPE_TEXT)
		*out = call->values[0];
	else if (!(parse(call, SLICE("yyyy-MM-dd"), &out->moment) & MOMENT_DATE))
		return result_null(out);
	return datum_convert(call, &SIMPLE_TYPE(TYPE_TIMESTAMP), &call->type, out);
}

static bool check_to_date(struct expr *call)
{
	enum type_kind kind = call->args[0]->type.kind;
	return (is_temporal(kind) && kind != TYPE_TIME) || fit_argument(call, 0, 's');
}

static bool run_parse_instant(struct expr *call, struct datum *out)
{
	const struct slice preset = SLICE("yyyy-MM-dd HH:mm:ss.SSS");
	struct zone *zone = zone_at(call, 2, zone_find("UTC", call->program->err));
	unsigned parts = zone ? parse(call, preset, &out->moment) : 0;
	if (parts == 0)
		return zone != NULL && unreadable(call, preset);
	out->moment = to_instant(zone, out->moment, parts);
	return true;
}

static bool run_count_instant(struct expr *call, struct datum *out)
{
	int64_t count = call->values[0].integer, precision = call->count > 1 ? call->values[1].integer : 3;
	if (precision != 0 && precision != 3)
		return call_fail(call, "the precision must be 0 or 3");
	out->moment = precision ? moment_of_ms(count) : (struct moment){ .seconds = count };
	return check_range(call, out->moment);
}

static bool check_to_instant(struct expr *call)
{
	if (is_number(call->args[0]->type.kind) && call->count < 3) {
		call->run = run_count_instant;
		return fit_argument(call, 0, 'l') && (call->count < 2 || fit_argument(call, 1, 'i'));
	}
	return fit_argument(call, 0, 's') && (call->count < 2 || fit_argument(call, 1, 'p')) &&
	    check_fraction(call);
}

const struct function time_text_functions[] = {
	{ "DATE_FORMAT", FLINK, "tp>s", run_format, 0, 0, NULL },
	{ "FORMATDATETIME", ZETA, "tp>s", run_format, 0, 0, NULL },
	{ "TO_CHAR", ZETA, "x|s>s", run_format, 0, 0, check_to_char },
	{ "DATE_FORMAT_TZ", FLINK, "tz>s", run_format_in_zone, 0, 0, NULL },
	{ "DATE_FORMAT_TZ", FLINK, "tpz>s", run_format_in_zone, 0, 0, NULL },
	{ "FROM_UNIXTIME", FLINK, "l|p>s", run_from_seconds, 0, PATTERN_OLD, NULL },
	{ "FROM_UNIXTIME", ZETA, "l|pz>s", run_from_seconds, 0, PATTERN_NEW, NULL },
	{ "UNIX_TIMESTAMP", FLINK, "x|p>l", run_to_seconds, 0, PATTERN_OLD, check_to_seconds },
	{ "TO_TIMESTAMP", FLINK, "s|p>S", run_parse, 0, PATTERN_OLD, check_fraction },
	{ "PARSEDATETIME TO_DATE", ZETA, "sp>x", run_parse, 0, PATTERN_NEW, check_zeta_parse },
	{ "IS_DATE", ZETA, "sp>b", run_is_date, TAKES_NULL, PATTERN_NEW, NULL },
	{ "TO_DATE", FLINK, "x|p>D", run_to_date, MAY_GIVE_NULL, PATTERN_NEW, check_to_date },
	{ "TO_TIMESTAMP_LTZ", FLINK, "x|xz>I", run_parse_instant, 0, PATTERN_NEW, check_to_instant },
	{ 0 },
};

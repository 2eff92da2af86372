/* The clock, the fields of dates and times, and sums and differences of them. */
#include "transform/expr/function.h"

#include <strings.h>

enum unit { YEAR, QUARTER, MONTH, WEEK, DAY, DAYTIME, HOUR, MINUTE, SECOND, MILLISECOND, WEEKDAY, YEAR_DAY };

static const struct {
	const char *name, *alias;
	int64_t months, ms;
} units[] = { { "YEAR", "YEAR", 12, 0 }, { "QUARTER", "QUARTER", 3, 0 }, { "MONTH", "MONTH", 1, 0 },
	{ "WEEK", "WEEK", 0, 604800000 }, { "DAY", "DAY", 0, 86400000 }, { "DAYTIME", "DAYTIME", 0, 86400000 },
	{ "HOUR", "HOUR", 0, 3600000 }, { "MINUTE", "MINUTE", 0, 60000 }, { "SECOND", "SECOND", 0, 1000 },
	{ "MILLISECOND", "MILLISECOND", 0, 1 }, { "DAYOFWEEK", "DOW", 0, 0 }, { "DAYOFYEAR", "DOY", 0, 0 } };

bool check_range(const struct expr *call, struct moment moment)
{
	return llabs(moment.seconds / DAY_SECONDS) < 365LL * MAX_YEAR ||
	    call_fail(call, "the date is infinite, or out of range");
}

bool wall_clock(struct expr *call, size_t index, struct moment *wall)
{
	*wall = call->values[index].moment;
	if (!check_range(call, *wall))
		return false;
	if (call->args[index]->type.kind == TYPE_INSTANT)
		*wall = zone_show(call->program->zone, *wall);
	return true;
}

/* Puts in `state` the unit that an argument names, up to `last`. Without that argument it is DAY. */
static bool read_unit(struct expr *call, size_t index, enum unit last)
{
	call->state = DAY;
	if (index >= call->count)
		return true;
	const struct expr *arg = call->args[index];
	if (arg->kind != EXPR_CONSTANT || arg->constant.null)
		return call_fail(call, "the unit must be written out");
	const char *name = arena_strndup(&call->program->memory, arg->constant.text.ptr, arg->constant.text.len);
	for (call->state = 0; call->state <= last; call->state++)
		if (strcasecmp(name, units[call->state].name) == 0 ||
		    strcasecmp(name, units[call->state].alias) == 0)
			return true;
	return call_fail(call, "unknown unit %s", name);
}

static bool check_has_unit(struct expr *call, size_t index)
{
	bool of_date = call->state < DAYTIME || call->state > MILLISECOND;
	return !of_date || call->args[index]->type.kind != TYPE_TIME ||
	    call_fail(call, "a TIME has no %s", units[call->state].name);
}

static bool run_now(struct expr *call, struct datum *out)
{
	struct program *program = call->program;
	program->now_ms = program->now_ms ? program->now_ms : clock_wall_ms();
	out->moment = moment_of_ms(program->now_ms);
	if (call->type.kind != TYPE_INTEGER)
		return datum_convert(call, &SIMPLE_TYPE(TYPE_INSTANT), &call->type, out);
	out->integer = out->moment.seconds;
	return true;
}

static bool check_flink_time(struct expr *call)
{
	call->type.scale = call->program->settings->prints_as_flink ? 0 : call->type.scale;
	return true;
}

static int field_of(enum unit unit, struct moment wall, enum dialect dialect)
{
	struct civil civil = civil_of(wall.seconds);
	int weekday = weekday_of(wall.seconds);
	switch (unit) {
	case YEAR: return civil.year;
	case QUARTER: return (civil.month + 2) / 3;
	case MONTH: return civil.month;
	case WEEK: /* SeaTunnel counts within the calendar year, and adds one */
		return dialect == FLINK ? iso_week_of(wall.seconds)
		                        : (day_of_year(wall.seconds) - weekday + 10) / 7 + 1;
	case HOUR: return civil.hour;
	case MINUTE: return civil.minute;
	case SECOND: return civil.second;
	case MILLISECOND: return wall.nanos / 1000000;
	case WEEKDAY: return dialect == FLINK ? weekday % 7 + 1 : weekday;
	case YEAR_DAY: return day_of_year(wall.seconds);
	default: return civil.day;
	}
}

static bool check_field(struct expr *call)
{
	call->state = call->function->variant;
	call->type = INTEGER_TYPE(call->program->dialect == FLINK ? 64 : 32);
	return (call->count == 1 || read_unit(call, 0, YEAR_DAY)) && check_has_unit(call, call->count - 1);
}

static bool run_field(struct expr *call, struct datum *out)
{
	struct moment wall;
	if (!wall_clock(call, call->count - 1, &wall))
		return false;
	if (call->args[call->count - 1]->type.kind == TYPE_TIME) { /* MySQL's may be negative, or pass 24 hours */
		bool negative = wall.seconds < 0;
		wall.seconds = negative ? -wall.seconds - (wall.nanos > 0) : wall.seconds;
		if (call->state == HOUR) {
			out->integer = wall.seconds / 3600;
			return true;
		}
	}
	out->integer = field_of((enum unit)call->state, wall, call->program->dialect);
	return true;
}

static bool run_name(struct expr *call, struct datum *out)
{
	struct moment wall;
	if (!wall_clock(call, 0, &wall))
		return false;
	out->text = slice_of(call->function->variant == MONTH ? month_names[civil_of(wall.seconds).month - 1]
	                                                      : weekday_names[weekday_of(wall.seconds) - 1]);
	return true;
}

static bool advance(struct expr *call, struct moment *moment, int64_t count)
{
	int64_t months = units[call->state].months, ms = units[call->state].ms;
	if (llabs(count / 366) >
	    (months ? MAX_YEAR / 366 : MAX_YEAR * (units[DAY].ms / 1000) / ms * 1000 + MAX_YEAR))
		return call_fail(call, "the date is out of range");
	struct moment by = moment_of_ms(count * ms);
	moment->seconds = add_months(moment->seconds, count * months) + by.seconds;
	moment->nanos += by.nanos;
	moment->seconds += moment->nanos / SECOND_NANOS;
	moment->nanos %= SECOND_NANOS;
	return check_range(call, *moment);
}

/* Gives a reading of the wall clock as the call's type. */
static bool give_wall(struct expr *call, struct moment wall, struct datum *out)
{
	out->moment = wall;
	return call->type.kind == TYPE_ZONED || datum_convert(call, &SIMPLE_TYPE(TYPE_TIMESTAMP), &call->type, out);
}

static bool check_zeta_add(struct expr *call)
{
	if (!read_unit(call, 2, MILLISECOND))
		return false;
	if (call->state == MILLISECOND && call->type.kind != TYPE_DATE)
		call->type.scale = MAX(call->type.scale, 3);
	return true;
}

static bool run_zeta_add(struct expr *call, struct datum *out)
{
	struct moment wall;
	return wall_clock(call, 0, &wall) && advance(call, &wall, call->values[1].integer) &&
	    give_wall(call, wall, out);
}

static bool check_flink_add(struct expr *call)
{
	call->type = call->args[2]->type;
	return read_unit(call, 0, SECOND);
}

/* Flink adds hours and less to a TIMESTAMP as time that passes in the pipeline's zone, and keeps milliseconds. */
static bool run_flink_add(struct expr *call, struct datum *out)
{
	struct zone *zone = call->program->zone;
	struct moment moment = call->values[2].moment;
	bool elapses = call->type.kind == TYPE_TIMESTAMP && call->state >= HOUR;
	if (!check_range(call, moment))
		return false;
	moment.nanos -= moment.nanos % 1000000;
	moment = elapses ? zone_resolve(zone, moment) : moment;
	if (!advance(call, &moment, call->values[1].integer))
		return false;
	out->moment = moment;
	return call->type.kind == TYPE_INSTANT || give_wall(call, elapses ? zone_show(zone, moment) : moment, out);
}

static int64_t ms_between(struct moment a, struct moment b)
{
	return (b.seconds - a.seconds) * 1000 + (b.nanos / 1000000 - a.nanos / 1000000);
}

static int64_t months_between(struct civil a, struct civil b)
{
	return (b.year - a.year) * 12LL + b.month - a.month;
}

static bool check_zeta_difference(struct expr *call)
{
	return read_unit(call, 2, MILLISECOND);
}

static bool run_zeta_difference(struct expr *call, struct datum *out)
{
	struct moment a, b;
	if (!wall_clock(call, 0, &a) || !wall_clock(call, 1, &b))
		return false;
	struct civil from = civil_of(a.seconds), to = civil_of(b.seconds);
	int64_t months = months_between(from, to),
	        days = floor_div(b.seconds, DAY_SECONDS) - floor_div(a.seconds, DAY_SECONDS);
	months += (months < 0 && to.day > from.day) - (months > 0 && to.day < from.day);
	switch (call->state) {
	case YEAR:
	case QUARTER: out->integer = months / units[call->state].months; break;
	case MONTH: out->integer = months % 12; break;
	case WEEK: out->integer = days / 7; break;
	case DAY: out->integer = days; break;
	default: out->integer = ms_between(a, b) / units[call->state].ms;
	}
	return true;
}

static bool check_flink_difference(struct expr *call)
{
	return read_unit(call, 0, SECOND);
}

static bool run_flink_difference(struct expr *call, struct datum *out)
{
	struct moment ends[2];
	for (size_t i = 0; i < 2; i++) {
		ends[i] = call->values[i + 1].moment;
		if (!check_range(call, ends[i]))
			return false;
		if (call->state >= WEEK && call->args[i + 1]->type.kind == TYPE_TIMESTAMP)
			ends[i] = zone_resolve(call->program->zone, ends[i]);
		ends[i].seconds -= ends[i].offset;
	}
	struct civil from = civil_of(ends[0].seconds), to = civil_of(ends[1].seconds);
	if (call->state >= WEEK)
		out->integer = ms_between(ends[0], ends[1]) / units[call->state].ms;
	else
		out->integer = call->state == YEAR ? to.year - from.year
		                                   : months_between(from, to) / units[call->state].months;
	return out->integer == (int32_t)out->integer || call_fail(call, "the result is too large for INT");
}

static bool check_truncate(struct expr *call)
{
	return read_unit(call, 1, SECOND) && check_has_unit(call, 0);
}

static bool run_truncate(struct expr *call, struct datum *out)
{
	struct moment wall;
	if (!wall_clock(call, 0, &wall))
		return false;
	struct civil civil = civil_of(wall.seconds);
	int months = (int)units[call->state].months;
	if (months > 0)
		wall.seconds = civil_seconds((struct civil){
		    .year = civil.year, .month = (civil.month - 1) / months * months + 1, .day = 1 });
	else /* weeks start on Monday, and 1970 on a Thursday */
		wall.seconds -= floor_mod(wall.seconds + 3LL * DAY_SECONDS, units[call->state].ms / 1000);
	wall.nanos = 0;
	return give_wall(call, wall, out);
}

static bool run_add_days(struct expr *call, struct datum *out)
{
	call->state = DAY;
	return wall_clock(call, 0, &out->moment) && advance(call, &out->moment, call->values[1].integer) &&
	    datum_convert(call, &SIMPLE_TYPE(TYPE_DATE), &call->type, out);
}

const struct function time_functions[] = {
	{ "CURRENT_DATE", BOTH, ">D", run_now, VOLATILE, 0, NULL },
	{ "CURRENT_TIME LOCALTIME", BOTH, ">T", run_now, VOLATILE, 0, check_flink_time },
	{ "CURRENT_TIMESTAMP NOW", FLINK, ">I", run_now, VOLATILE, 0, NULL },
	{ "CURRENT_TIMESTAMP NOW LOCALTIMESTAMP", BOTH, ">S", run_now, VOLATILE, 0, NULL },
	{ "UNIX_TIMESTAMP", FLINK, ">l", run_now, VOLATILE, 0, NULL },
	{ "EXTRACT", BOTH, "st>x", run_field, 0, 0, check_field },
	{ "YEAR", BOTH, "t>x", run_field, 0, YEAR, check_field },
	{ "QUARTER", BOTH, "t>x", run_field, 0, QUARTER, check_field },
	{ "MONTH", BOTH, "t>x", run_field, 0, MONTH, check_field },
	{ "WEEK", BOTH, "t>x", run_field, 0, WEEK, check_field },
	{ "DAYOFMONTH DAY_OF_MONTH", BOTH, "t>x", run_field, 0, DAY, check_field },
	{ "DAYOFYEAR DAY_OF_YEAR", BOTH, "t>x", run_field, 0, YEAR_DAY, check_field },
	{ "DAYOFWEEK", FLINK, "t>x", run_field, 0, WEEKDAY, check_field },
	{ "DAY_OF_WEEK", ZETA, "t>x", run_field, 0, WEEKDAY, check_field },
	{ "HOUR", BOTH, "t>x", run_field, 0, HOUR, check_field },
	{ "MINUTE", BOTH, "t>x", run_field, 0, MINUTE, check_field },
	{ "SECOND", BOTH, "t>x", run_field, 0, SECOND, check_field },
	{ "DAYNAME", ZETA, "t>s", run_name, 0, DAY, NULL },
	{ "MONTHNAME", ZETA, "t>s", run_name, 0, MONTH, NULL },
	{ "DATEADD TIMESTAMPADD", ZETA, "ti|s>1", run_zeta_add, 0, 0, check_zeta_add },
	{ "TIMESTAMPADD", FLINK, "sit>x", run_flink_add, 0, 0, check_flink_add },
	{ "DATE_ADD", FLINK, "ti>s", run_add_days, 0, 0, NULL },
	{ "DATEDIFF", ZETA, "tt|s>l", run_zeta_difference, 0, 0, check_zeta_difference },
	{ "TIMESTAMPDIFF TIMESTAMP_DIFF", FLINK, "stt>i", run_flink_difference, 0, 0, check_flink_difference },
	{ "DATE_TRUNC", ZETA, "t|s>1", run_truncate, 0, 0, check_truncate },
	{ 0 },
};

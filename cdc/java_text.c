#include "cdc/java_text.h"

#include "lib/encode.h"
#include "lib/shortest.h"

#include <math.h>

size_t java_print_double(char *out, double number, bool single)
{
	if (!isfinite(number))
		return print_double(out, number);
	struct shortest shortest = shortest_digits(number, single);
	int exponent = shortest.exponent;
	bool plain = exponent >= -3 && exponent < 7;
	char *end = out;
	if (signbit(number))
		*end++ = '-';
	shortest.exponent = plain ? exponent : 0;
	end += shortest_print_plain(end, &shortest);
	if (shortest.count <= shortest.exponent + 1)
		end = mempcpy(end, ".0", 2);
	if (!plain) {
		*end++ = 'E';
		end += print_int(end, exponent);
	}
	return (size_t)(end - out);
}

size_t java_print_moment(char *out, struct moment moment, unsigned parts)
{
	size_t len = moment_print(out, moment, parts & ~(unsigned)MOMENT_OFFSET);
	if (!(parts & MOMENT_TIME) || out[len - 1] == 'C')
		return moment_print(out, moment, parts);
	char *space = memchr(out, ' ', len), *point = memchr(out, '.', len);
	if (space != NULL)
		*space = 'T';
	if (parts & MOMENT_OFFSET) {
		out[len] = 'Z';
		return len + (moment.offset ? offset_print(out + len, moment.offset) : 1);
	}
	if (point == NULL)
		return moment.seconds % 60 == 0 ? len - 3 : len;
	while ((out + len - point - 1) % 3 != 0)
		out[len++] = '0';
	return len;
}

static bool parse_single(struct slice text, double *number)
{
	float single;
	bool ok = parse_float(text, &single);
	*number = ok ? single : 0;
	return ok;
}

void java_text(struct buf *out, enum type_kind kind, struct slice text)
{
	double number;
	struct moment moment;
	unsigned parts;
	if (kind == TYPE_BOOLEAN)
		buf_text(out, slice_equal(text, SLICE("1")) ? "true" : "false");
	else if ((kind == TYPE_FLOAT && parse_single(text, &number)) ||
	    (kind == TYPE_DOUBLE && parse_double(text, &number)))
		out->len += java_print_double(buf_reserve(out, NUMBER_TEXT_SIZE), number, kind == TYPE_FLOAT);
	else if (kind >= TYPE_TIME && kind <= TYPE_ZONED && (parts = moment_parse(text, &moment)) != 0)
		out->len += java_print_moment(buf_reserve(out, MOMENT_TEXT_SIZE), moment, parts);
	else
		buf_add(out, text.ptr, text.len);
}

#include "sinks/file/encoding.h"

#include <iconv.h>
#include <strings.h>

struct encoding {
	iconv_t converter;
	bool marked; /* a file starts with a byte-order mark */
	struct buf plain;
};

bool encoding_open(struct encoding **encoding, const char *name, struct error *err)
{
	/* Under these two names iconv would put a mark before every row. Java's forms are big-endian. */
	bool utf16 = strcasecmp(name, "UTF-16") == 0 || strcasecmp(name, "UTF16") == 0;
	bool utf32 = strcasecmp(name, "UTF-32") == 0 || strcasecmp(name, "UTF32") == 0;
	*encoding = NULL;
	if (strcasecmp(name, "UTF-8") == 0 || strcasecmp(name, "UTF8") == 0)
		return true;
	iconv_t converter = iconv_open(utf16 ? "UTF-16BE" : utf32 ? "UTF-32BE" : name[0] ? name : "?", "UTF-8");
	if ((intptr_t)converter == -1) {
		error_set(err, ERROR_JOB, "there is no encoding \"%s\"", name);
		return error_hint(err, "\"iconv -l\" lists them.");
	}
	*encoding = NEW(struct encoding);
	**encoding = (struct encoding){ .converter = converter, .marked = utf16 };
	return true;
}

void encoding_free(struct encoding *encoding)
{
	if (encoding == NULL)
		return;
	iconv_close(encoding->converter);
	buf_free(&encoding->plain);
	free(encoding);
}

bool encoding_convert(struct encoding *encoding, struct buf *text, size_t start, bool starts_file)
{
	encoding->plain.len = 0;
	if (starts_file && encoding->marked)
		buf_text(&encoding->plain, "\xEF\xBB\xBF");
	buf_add(&encoding->plain, buf_slice(text).ptr + start, text->len - start);
	text->len = start;
	size_t left = encoding->plain.len, room = 8 * left + 16;
	char *in = buf_string(&encoding->plain), *out = buf_reserve(text, room);
	bool ok = iconv(encoding->converter, &in, &left, &out, &room) != (size_t)-1;
	iconv(encoding->converter, NULL, NULL, &out, &room);
	text->len = (size_t)(out - text->ptr);
	return ok;
}

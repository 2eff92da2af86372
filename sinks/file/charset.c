#include "sinks/file/charset.h"

#include <iconv.h>
#include <strings.h>

struct charset {
	iconv_t converter;
	bool marked; /* a file starts with a byte-order mark */
	struct buf plain;
};

bool charset_open(struct charset **charset, const char *name, struct error *err)
{
	/* Under these two names iconv would put a mark before every row. Java's forms are big-endian. */
	bool utf16 = strcasecmp(name, "UTF-16") == 0 || strcasecmp(name, "UTF16") == 0;
	bool utf32 = strcasecmp(name, "UTF-32") == 0 || strcasecmp(name, "UTF32") == 0;
	*charset = NULL;
	if (strcasecmp(name, "UTF-8") == 0 || strcasecmp(name, "UTF8") == 0)
		return true;
	iconv_t converter = iconv_open(utf16 ? "UTF-16BE" : utf32 ? "UTF-32BE" : name[0] ? name : "?", "UTF-8");
	if ((intptr_t)converter == -1) {
		error_set(err, ERROR_JOB, "there is no encoding \"%s\"", name);
		return error_hint(err, "\"iconv -l\" lists them.");
	}
	*charset = NEW(struct charset);
	**charset = (struct charset){ .converter = converter, .marked = utf16 };
	return true;
}

void charset_free(struct charset *charset)
{
	if (charset == NULL)
		return;
	iconv_close(charset->converter);
	buf_free(&charset->plain);
	free(charset);
}

bool charset_convert(struct charset *charset, struct buf *text, size_t start, bool starts_file)
{
	charset->plain.len = 0;
	if (starts_file && charset->marked)
		buf_text(&charset->plain, "\xEF\xBB\xBF");
	buf_add(&charset->plain, buf_slice(text).ptr + start, text->len - start);
	text->len = start;
	size_t left = charset->plain.len, room = 8 * left + 16;
	char *in = buf_string(&charset->plain), *out = buf_reserve(text, room);
	bool ok = iconv(charset->converter, &in, &left, &out, &room) != (size_t)-1;
	iconv(charset->converter, NULL, NULL, &out, &room);
	text->len = (size_t)(out - text->ptr);
	return ok;
}

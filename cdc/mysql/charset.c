#include "cdc/mysql/charset.h"

#include "cdc/mysql/server.h"
#include "lib/encode.h"

#include <errno.h>
#include <iconv.h>

enum { THIRD_PLANE = 0x8f /* in EUC-JP, the first of three bytes */, PATIENCE_S = 60 };

struct character {
	uint8_t len; /* 0 if the bytes are no character */
	char utf8[3];
};

struct charset {
	bool by_library, keeps_ascii;
	iconv_t converter;
	struct character singles[0x100];
	struct character *pairs, *triples; /* by the last two bytes; NULL if the set has none */
};

static const struct {
	const char *name, *library_name;
} unicode_sets[] = {
	{ "utf16", "UTF-16BE" },
	{ "ucs2", "UCS-2BE" },
	{ "utf16le", "UTF-16LE" },
	{ "utf32", "UTF-32BE" },
	{ "gb18030", "GB18030" },
};

static void learn_character(struct charset *charset, unsigned long code, struct slice utf8)
{
	struct character *table = charset->singles;
	if (code > 0xff) {
		struct character **wide = code > 0xffff ? &charset->triples : &charset->pairs;
		table = *wide = *wide ? *wide : xcalloc(0x10000, sizeof **wide);
	}
	if (utf8.len == 0 || utf8.len > sizeof table->utf8)
		return;
	table[code & 0xffff].len = (uint8_t)utf8.len;
	memcpy(table[code & 0xffff].utf8, utf8.ptr, utf8.len);
}

/*
 * Offers the server every byte, and for a wider set every pair and triple, and keeps what is one character. The
 * LIMIT keeps MySQL from moving the condition into the UNION, where it loses its character set.
 */
static bool ask_server(
    struct charset *charset, const char *name, const struct sql_address *address, struct error *err)
{
	struct arena arena = { 0 };
	struct sql_rows rows;
	struct sql *sql = server_connect(address, PATIENCE_S, err);
	const char *set = sql_name(&arena, ENGINE_MYSQL, name);
	bool ok = sql != NULL &&
	    sql_queryf(sql, &rows, &arena, err,
	        "WITH RECURSIVE b (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM b WHERE n < 255), "
	        "w (n) AS (SELECT maxlen FROM information_schema.character_sets WHERE character_set_name = %s), "
	        "c (n) AS (SELECT n FROM b "
	        "UNION ALL SELECT x.n * 256 + y.n FROM w, b x, b y WHERE w.n > 1 AND x.n > 127 "
	        "UNION ALL SELECT (%d * 256 + x.n) * 256 + y.n FROM w, b x, b y WHERE w.n > 2 AND x.n > 160 "
	        "LIMIT 1000000) "
	        "SELECT n, CONVERT(CHAR(n USING %s) USING utf8mb4) FROM c WHERE CHAR_LENGTH(CHAR(n USING %s)) = 1 "
	        "AND CAST(CHAR(n USING %s) AS BINARY) = CHAR(n)",
	        sql_literal(&arena, ENGINE_MYSQL, name), THIRD_PLANE, set, set, set);
	for (size_t i = 0; ok && rows.columns == 2 && i < rows.count; i++)
		if (sql_cell(&rows, i, 0) != NULL)
			learn_character(charset, strtoul(sql_cell(&rows, i, 0), NULL, 10), rows.cells[2 * i + 1]);
	charset->keeps_ascii = true;
	for (int c = 0; c < 0x80; c++)
		charset->keeps_ascii &= charset->singles[c].len == 1 && charset->singles[c].utf8[0] == c;
	sql_close(sql);
	arena_free(&arena);
	return ok;
}

static bool charset_load(
    struct charset *charset, const char *name, const struct sql_address *address, struct error *err)
{
	for (size_t i = 0; i < COUNT(unicode_sets); i++) {
		if (strcmp(name, unicode_sets[i].name) != 0)
			continue;
		charset->converter = iconv_open("UTF-8", unicode_sets[i].library_name);
		charset->by_library = (intptr_t)charset->converter != -1;
		return charset->by_library || error_set(err, ERROR_PERMANENT, "iconv: %s", strerror(errno));
	}
	return address ? ask_server(charset, name, address, err)
	               : error_set(err, ERROR_PERMANENT, "no server to ask");
}

static void charset_free(void *arg)
{
	struct charset *charset = arg;
	if (charset->by_library)
		iconv_close(charset->converter);
	free(charset->pairs);
	free(charset->triples);
	free(charset);
}

bool charsets_find(struct charsets *charsets, const char *name, const struct charset **charset, struct error *err)
{
	*charset = map_get(&charsets->loaded, name);
	if (*charset != NULL || strncmp(name, "utf8", 4) == 0 || strcmp(name, "binary") == 0)
		return true;
	struct charset *loaded = NEW(struct charset);
	bool ok = charset_load(loaded, name, charsets->address, err);
	/* Another task may have loaded it meanwhile. */
	if (ok && map_get(&charsets->loaded, name) == NULL)
		map_put(&charsets->loaded, name, loaded);
	else
		charset_free(loaded);
	*charset = map_get(&charsets->loaded, name);
	return ok || error_prefix(err, "cannot load the character set %s", name);
}

void charsets_free(struct charsets *charsets)
{
	map_free(&charsets->loaded, charset_free);
}

static char *convert_by_library(const struct charset *charset, struct slice text, char *out)
{
	char *in = (char *)text.ptr;
	size_t room = 3 * text.len;
	while (iconv(charset->converter, &in, &text.len, &out, &room) == (size_t)-1 && text.len > 0) {
		size_t skipped = MIN(text.len, (size_t)2);
		*out++ = '?';
		room--;
		in += skipped;
		text.len -= skipped;
	}
	return out;
}

static char *convert_by_table(const struct charset *charset, struct slice text, char *out)
{
	static const struct character unknown = { 1, "?" };
	const uint8_t *in = (const uint8_t *)text.ptr, *end = in + text.len;
	while (in < end) {
		const struct character *character = &charset->singles[in[0]];
		size_t width = 1;
		if (charset->triples && in[0] == THIRD_PLANE && end - in >= 3 &&
		    charset->triples[in[1] << 8 | in[2]].len)
			character = &charset->triples[in[1] << 8 | in[2]], width = 3;
		else if (charset->pairs && end - in >= 2 && charset->pairs[in[0] << 8 | in[1]].len)
			character = &charset->pairs[in[0] << 8 | in[1]], width = 2;
		else if (character->len == 0)
			character = &unknown;
		memcpy(out, character->utf8, sizeof character->utf8);
		out += character->len;
		in += width;
	}
	return out;
}

struct slice charset_convert(const struct charset *charset, struct slice text, struct arena *arena)
{
	if (charset == NULL || (charset->keeps_ascii && text_is_ascii(text)))
		return text;
	char *start = arena_reserve(arena, 3 * text.len);
	char *end =
	    charset->by_library ? convert_by_library(charset, text, start) : convert_by_table(charset, text, start);
	arena_commit(arena, (size_t)(end - start));
	return (struct slice){ start, (size_t)(end - start) };
}

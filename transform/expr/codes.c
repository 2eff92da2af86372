/* Functions that encode and decode: Base64, hexadecimal, character codes, Soundex, DES and UUIDs. */
#include "lib/encode.h"
#include "transform/expr/function.h"

#include <ctype.h>
#include <openssl/evp.h>

enum { HIGH_SURROGATE = 0xD800, LOW_SURROGATE = 0xDC00, BEYOND_UNITS = 0x10000, DES_BLOCK = 8 };

static bool run_to_base64(struct expr *call, struct datum *out)
{
	base64_encode(result_start(call), call->values[0].text);
	return result_finish(call, out);
}

static bool mend_text(struct expr *call, struct datum *out)
{
	put_as_text(result_start(call), out->text);
	return result_finish(call, out);
}

static bool decode_base64(struct expr *call, struct slice text, struct datum *out)
{
	return base64_decode(result_start(call), text) ? result_finish(call, out)
	                                               : call_fail(call, "the text is not Base64");
}

static bool run_from_base64(struct expr *call, struct datum *out)
{
	return decode_base64(call, call->values[0].text, out) &&
	    (call->type.kind == TYPE_BYTES || mend_text(call, out));
}

static bool check_binary(struct expr *call)
{
	call->type =
	    (struct type){ .kind = TYPE_BYTES, .length = call->program->settings->prints_as_flink ? 65536 : 0 };
	return true;
}

static int32_t first_unit(int32_t point)
{
	return point < BEYOND_UNITS ? point : HIGH_SURROGATE + ((point - BEYOND_UNITS) >> 10);
}

static bool run_ascii(struct expr *call, struct datum *out)
{
	struct slice text = call->values[0].text;
	out->null = text.len == 0;
	out->integer = out->null ? 0 : first_unit(take_point(&text));
	return true;
}

static bool run_character(struct expr *call, struct datum *out)
{
	put_point(result_start(call), (int32_t)call->values[0].integer);
	return result_finish(call, out);
}

static bool run_to_hex(struct expr *call, struct datum *out)
{
	struct buf *text = result_start(call);
	struct slice rest = call->values[0].text;
	bool bytes = call->args[0]->type.kind == TYPE_BYTES;
	if (bytes)
		hex_encode(text, rest);
	while (!bytes && rest.len > 0) {
		int32_t point = take_point(&rest);
		buf_printf(text, "%04x", first_unit(point));
		if (point >= BEYOND_UNITS)
			buf_printf(text, "%04x", LOW_SURROGATE + (point & 0x3FF));
	}
	return result_finish(call, out);
}

static bool run_from_hex(struct expr *call, struct datum *out)
{
	struct buf *text = result_start(call);
	struct slice hex = call->values[0].text;
	int32_t high = 0;
	for (size_t i = 0; i < hex.len; i += 4) {
		unsigned char pair[2];
		if (hex.len - i < 4 || !hex_decode((char *)pair, (struct slice){ hex.ptr + i, 4 }))
			return call_fail(call, "the text is not four hexadecimal digits for each character");
		int32_t unit = pair[0] << 8 | pair[1];
		if (high != 0)
			put_point(text, BEYOND_UNITS + ((high & 0x3FF) << 10) + (unit & 0x3FF));
		else if ((unit & ~0x3FF) != HIGH_SURROGATE)
			put_point(text, unit);
		high = (unit & ~0x3FF) == HIGH_SURROGATE ? unit : 0;
	}
	return result_finish(call, out);
}

static bool run_soundex(struct expr *call, struct datum *out)
{
	static const char sounds[] =
	    "0123012-02245501262301-202"; /* from A; 0 is a vowel, and H and W are silent */
	struct slice text = call->values[0].text;
	char code[] = "0000", last = '0';
	for (size_t i = 0, len = 0; i < text.len && len < 4; i++) {
		if (!isalpha((unsigned char)text.ptr[i]))
			continue;
		char sound = sounds[(text.ptr[i] | 0x20) - 'a'];
		if (len == 0)
			code[len++] = text.ptr[i];
		else if (sound > '0' && sound != last)
			code[len++] = sound;
		if (sound != '-')
			last = sound;
	}
	buf_text(result_start(call), code);
	return result_finish(call, out);
}

/* Triple DES with one key three times is DES, which OpenSSL keeps in a provider that is not loaded. */
static bool des(struct expr *call, struct slice input, bool encrypt, struct datum *out)
{
	unsigned char key[3 * DES_BLOCK],
	    *output = (unsigned char *)buf_reserve(result_start(call), input.len + DES_BLOCK);
	int len = 0, last = 0;
	if (call->values[0].text.len < DES_BLOCK)
		return call_fail(call, "the password must have at least %d bytes", DES_BLOCK);
	for (size_t i = 0; i < sizeof key; i++)
		key[i] = (unsigned char)call->values[0].text.ptr[i % DES_BLOCK];
	EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
	bool ok =
	    EVP_CipherInit_ex(cipher, EVP_des_ede3_cbc(), NULL, key, (const unsigned char *)"12345678", encrypt) &&
	    EVP_CipherUpdate(cipher, output, &len, (const unsigned char *)input.ptr, (int)input.len) &&
	    EVP_CipherFinal_ex(cipher, output + len, &last);
	EVP_CIPHER_CTX_free(cipher);
	call->program->text.len = (size_t)len + (size_t)last;
	return ok ? result_finish(call, out) : call_fail(call, "wrong password, or damaged text");
}

static bool run_encrypt(struct expr *call, struct datum *out)
{
	if (!des(call, call->values[1].text, true, out))
		return false;
	base64_encode(result_start(call), out->text);
	return result_finish(call, out);
}

static bool run_decrypt(struct expr *call, struct datum *out)
{
	return decode_base64(call, call->values[1].text, out) && des(call, out->text, false, out) &&
	    mend_text(call, out);
}

static bool run_uuid(struct expr *call, struct datum *out)
{
	static const size_t groups[] = { 4, 2, 2, 2, 6 };
	char bytes[16];
	struct buf *text = result_start(call);
	arc4random_buf(bytes, sizeof bytes);
	bytes[6] = (char)((bytes[6] & 0x0F) | 0x40); /* version 4 */
	bytes[8] = (char)((bytes[8] & 0x3F) | 0x80);
	for (size_t i = 0, at = 0; i < COUNT(groups); at += groups[i++]) {
		buf_add(text, "-", i > 0);
		hex_encode(text, (struct slice){ bytes + at, groups[i] });
	}
	return result_finish(call, out);
}

const struct function code_functions[] = {
	{ "TO_BASE64", FLINK, "y>s", run_to_base64, 0, 0, NULL },
	{ "FROM_BASE64", FLINK, "s>s", run_from_base64, 0, 0, NULL },
	{ "FROM_BASE64_BINARY", FLINK, "s>x", run_from_base64, 0, 0, check_binary },
	{ "ASCII", ZETA, "s>i", run_ascii, MAY_GIVE_NULL, 0, NULL },
	{ "CHAR CHR", ZETA, "i>s", run_character, 0, 0, NULL },
	{ "RAWTOHEX", ZETA, "y>s", run_to_hex, 0, 0, NULL },
	{ "HEXTORAW", ZETA, "s>s", run_from_hex, 0, 0, NULL },
	{ "SOUNDEX", ZETA, "s>s", run_soundex, 0, 0, NULL },
	{ "DES_ENCRYPT", ZETA, "ss>s", run_encrypt, 0, 0, NULL },
	{ "DES_DECRYPT", ZETA, "ss>s", run_decrypt, 0, 0, NULL },
	{ "UUID", BOTH, ">s", run_uuid, VOLATILE, 0, NULL },
	{ 0 },
};

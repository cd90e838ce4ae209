#include "base/text.h"

#include <string.h>

#define REPLACEMENT 0xFFFD

enum text_encoding text_detect(const char *bytes, size_t len, size_t *bom_size)
{
    *bom_size = 2;
    if (len >= 2 && memcmp(bytes, "\xFF\xFE", 2) == 0)
        return TEXT_UTF16LE;
    if (len >= 2 && memcmp(bytes, "\xFE\xFF", 2) == 0)
        return TEXT_UTF16BE;
    *bom_size = len >= 3 && memcmp(bytes, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    size_t pairs = *bom_size ? 0 : MIN_OF(len, 512) / 2, little = 0, big = 0;
    for (size_t i = 0; i < pairs; i++) {
        little += bytes[2 * i] && !bytes[2 * i + 1];
        big += !bytes[2 * i] && bytes[2 * i + 1];
    }
    return little > pairs / 2 ? TEXT_UTF16LE : big > pairs / 2 ? TEXT_UTF16BE : TEXT_UTF8;
}

size_t text_utf8_next(const char *s, size_t len, uint32_t *code_point)
{
    static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
    if (!len)
        return 0;
    uint32_t c = (unsigned char)s[0];
    size_t size = c < 0x80 ? 1 : c < 0xC0 ? 0 : c < 0xE0 ? 2 : c < 0xF0 ? 3 : c < 0xF8 ? 4 : 0;
    if (!size || size > len)
        return 0;
    if (size > 1)
        c &= 0xFFU >> (size + 1);
    for (size_t i = 1; i < size; i++) {
        if (((unsigned char)s[i] & 0xC0) != 0x80)
            return 0;
        c = c << 6 | ((unsigned char)s[i] & 0x3F);
    }
    if (c < smallest[size] || c > 0x10FFFF || (c >= 0xD800 && c < 0xE000))
        return 0;
    if (code_point)
        *code_point = c;
    return size;
}

bool text_utf8_valid(const char *s, size_t len)
{
    for (size_t at = 0, size; at < len; at += size) {
        size = text_utf8_next(s + at, len - at, NULL);
        if (!size)
            return false;
    }
    return true;
}

void text_utf8_add(struct buf *out, uint32_t code_point)
{
    static const unsigned char lead[] = { 0, 0, 0xC0, 0xE0, 0xF0 };
    uint32_t c = code_point > 0x10FFFF || (code_point >= 0xD800 && code_point < 0xE000) ? REPLACEMENT : code_point;
    size_t size = c < 0x80 ? 1 : c < 0x800 ? 2 : c < 0x10000 ? 3 : 4;
    unsigned char bytes[4];
    for (size_t i = size - 1; i > 0; i--, c >>= 6)
        bytes[i] = (unsigned char)(0x80 | (c & 0x3F));
    bytes[0] = (unsigned char)(lead[size] | c);
    buf_add(out, bytes, size);
}

static uint32_t from_windows_1252(unsigned char byte)
{
    static const uint16_t high[32] = { 0x20AC, 0xFFFD, 0x201A, 0x0192, 0x201E, 0x2026, 0x2020, 0x2021,
                                       0x02C6, 0x2030, 0x0160, 0x2039, 0x0152, 0xFFFD, 0x017D, 0xFFFD,
                                       0xFFFD, 0x2018, 0x2019, 0x201C, 0x201D, 0x2022, 0x2013, 0x2014,
                                       0x02DC, 0x2122, 0x0161, 0x203A, 0x0153, 0xFFFD, 0x017E, 0x0178 };
    return byte >= 0x80 && byte < 0xA0 ? high[byte - 0x80] : byte;
}

static uint32_t utf16_unit(const char *s, enum text_encoding encoding)
{
    uint32_t first = (unsigned char)s[0], second = (unsigned char)s[1];
    return encoding == TEXT_UTF16LE ? second << 8 | first : first << 8 | second;
}

/* Always takes at least one byte. */
static size_t decode_one(const char *s, size_t len, enum text_encoding encoding, uint32_t *c)
{
    if (encoding == TEXT_UTF8) {
        size_t size = text_utf8_next(s, len, c);
        if (!size)
            *c = from_windows_1252((unsigned char)*s);
        return size ? size : 1;
    }
    if (len < 2) {
        *c = REPLACEMENT;
        return 1;
    }
    *c = utf16_unit(s, encoding);
    if ((*c & 0xFC00) != 0xD800 || len < 4 || (utf16_unit(s + 2, encoding) & 0xFC00) != 0xDC00)
        return 2;
    *c = 0x10000 + ((*c & 0x3FF) << 10 | (utf16_unit(s + 2, encoding) & 0x3FF));
    return 4;
}

char *text_decode(const char *bytes, size_t len)
{
    size_t at;
    enum text_encoding encoding = text_detect(bytes, len, &at);
    struct buf out = { 0 };
    for (uint32_t c = 0, before = 0; at < len; before = c) {
        at += decode_one(bytes + at, len - at, encoding, &c);
        if (c && !(c == '\n' && before == '\r') && !(c == 0xFEFF && !out.len))
            text_utf8_add(&out, c == '\r' ? '\n' : c);
    }
    return buf_detach(&out);
}

char *text_printable(const char *s)
{
    struct buf out = { 0 };
    for (size_t at = 0, len = strlen(s); at < len;) {
        uint32_t c = REPLACEMENT;
        size_t size = text_utf8_next(s + at, len - at, &c);
        at += size ? size : 1;
        if (c == '\r' && s[at] == '\n')
            continue;
        if (c < 0x20 && c != '\t' && c != '\n')
            c += 0x2400; /* Unicode's pictures of the control characters */
        else if (c >= 0x7F && c < 0xA0)
            c = REPLACEMENT;
        text_utf8_add(&out, c);
    }
    return buf_detach(&out);
}

#include "storage/cloud/client/encoding.h"

#include "base/os/random.h"

#include <curl/curl.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <stdarg.h>
#include <stdio.h>

#define UNRESERVED "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~"

const char *br_format(br_arena *arena, const char *format, ...) {
    va_list args, again;
    va_start(args, format);
    va_copy(again, args);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    char *text = (char *)br_arena_take(arena, size);
    if (text) vsnprintf(text, size, format, again);
    va_end(again);
    va_end(args);
    return text ? text : "";
}

const char *br_url_escape(br_arena *arena, const char *text, const char *kept) {
    char *escaped = (char *)br_arena_take(arena, 3 * strlen(text) + 1), *out = escaped;
    if (!escaped) return "";
    for (; *text; text++) {
        if (strchr(UNRESERVED, *text) || strchr(kept, *text))
            *out++ = *text;
        else
            out += sprintf(out, "%%%02X", (unsigned char)*text);
    }
    *out = '\0';
    return escaped;
}

const char *br_url_unescape(br_arena *arena, const char *text) {
    char *spaced = (char *)br_arena_text(arena, br_slice_of(text));
    for (char *plus = spaced; (plus = strchr(plus, '+'));) *plus = ' ';
    char *plain = curl_easy_unescape(NULL, spaced, 0, NULL);
    if (!plain) arena->failed = true;
    const char *kept = plain ? br_arena_text(arena, br_slice_of(plain)) : "";
    curl_free(plain);
    return kept;
}

const char *br_query_add(br_arena *arena, const char *query, const char *name, const char *value) {
    if (!value) return query;
    return br_format(arena, "%s%s%s=%s", query ? query : "", query ? "&" : "", name,
                     br_url_escape(arena, value, ""));
}

void br_set_header(br_parameters *headers, const char *name, const char *value) {
    br_error ignored;
    if (value && br_parameters_add(headers, name, value, &ignored) != BR_OK) headers->strings.failed = true;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const br_named_value *)a)->name, ((const br_named_value *)b)->name);
}

void br_sort_headers(br_parameters *headers) {
    BR_SORT(&headers->list, compare_names);
}

const char *br_to_hex(br_arena *arena, br_slice bytes) {
    char *text = (char *)br_arena_take(arena, 2 * bytes.size + 1);
    if (text) br_hex(bytes, text);
    return text ? text : "";
}

br_slice br_hash(br_arena *arena, const char *name, br_slice bytes) {
    uint8_t digest[EVP_MAX_MD_SIZE];
    size_t size = 0;
    /* MD5 only finds damage in transit here, so it may come from outside a FIPS provider. */
    const char *properties = strcmp(name, "MD5") == 0 ? "-fips" : NULL;
    if (!EVP_Q_digest(NULL, name, properties, bytes.data, bytes.size, digest, &size)) arena->failed = true;
    return br_arena_copy(arena, (br_slice){digest, size});
}

br_slice br_hmac_sha256(br_arena *arena, br_slice key, const char *text) {
    uint8_t mac[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    if (!HMAC(EVP_sha256(), key.data, (int)key.size, (const uint8_t *)text, strlen(text), mac, &size))
        arena->failed = true;
    return br_arena_copy(arena, (br_slice){mac, size});
}

/* strftime would follow a locale that a policy has set. */
const char *br_http_date(br_arena *arena, time_t time) {
    static const char days[][4] = {"Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"};
    static const char months[][4] = {"Jan", "Feb", "Mar", "Apr", "May", "Jun",
                                     "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"};
    struct tm utc = {0};
    gmtime_r(&time, &utc);
    return br_format(arena, "%s, %02d %s %d %02d:%02d:%02d GMT", days[utc.tm_wday], utc.tm_mday,
                     months[utc.tm_mon], utc.tm_year + 1900, utc.tm_hour, utc.tm_min, utc.tm_sec);
}

time_t br_parse_date(const char *text) {
    struct tm utc = {0};
    if (!text) return -1;
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &utc);
    if (!rest) return curl_getdate(text, NULL);
    struct tm zone = {0};
    return timegm(&utc) - (strptime(rest + strspn(rest, ".0123456789"), "%z", &zone) ? zone.tm_gmtoff : 0);
}

br_status br_nonce_new(br_nonce *out, br_error *err) {
    uint8_t random[sizeof out->text / 2];
    BR_TRY(br_random_fill(random, sizeof random, err));
    br_hex((br_slice){random, sizeof random}, out->text);
    return BR_OK;
}

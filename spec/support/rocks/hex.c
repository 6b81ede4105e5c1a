#include "hex.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "fail.h"

static int digit_value(char digit) {
    if (digit >= '0' && digit <= '9') return digit - '0';
    if (digit >= 'a' && digit <= 'f') return digit - 'a' + 10;
    fail("not a hex digit: %c", digit);
}

bytes hex_decode(const char *word) {
    size_t digits = strcmp(word, "-") == 0 ? 0 : strlen(word);
    if (digits % 2 != 0) fail("odd number of hex digits: %s", word);
    bytes decoded = {must_resize(NULL, digits / 2 + 1), digits / 2};
    for (size_t i = 0; i < decoded.size; i++)
        decoded.data[i] = (char)(digit_value(word[2 * i]) * 16 + digit_value(word[2 * i + 1]));
    decoded.data[decoded.size] = '\0';
    return decoded;
}

static void print_character(char character) {
    if (putchar_unlocked(character) == EOF) fail("write standard output: %s", strerror(errno));
}

void hex_print(const char *data, size_t size, char terminator) {
    static const char digits[] = "0123456789abcdef";
    if (size == 0) print_character('-');
    for (size_t i = 0; i < size; i++) {
        print_character(digits[(unsigned char)data[i] >> 4]);
        print_character(digits[(unsigned char)data[i] & 15]);
    }
    print_character(terminator);
}

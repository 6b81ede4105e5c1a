#include "totals.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <isa-l/crc64.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "../../support/rocks/fail.h"

void totals_add_pair(totals *self, const char *key, size_t key_size, const char *value, size_t value_size) {
    uint64_t key_crc = crc64_ecma_refl(0, (const unsigned char *)key, key_size);
    self->crc64xor ^= crc64_ecma_refl(key_crc, (const unsigned char *)value, value_size);
#ifdef __x86_64__
    /* ISA-L 2.30 leaves vector registers in a state that slows the code after it, and so would flatter brlua.
     */
    if (__builtin_cpu_supports("avx")) __asm__ volatile("vzeroupper");
#endif
    self->bytes += key_size + value_size;
    self->pairs++;
}

void totals_add_tables(totals *self, const char *directory) {
    DIR *listing = opendir(directory);
    if (!listing) fail("list %s: %s", directory, strerror(errno));
    for (const struct dirent *entry = readdir(listing); entry; entry = readdir(listing)) {
        const char *extension = strrchr(entry->d_name, '.');
        if (!extension || strcmp(extension, ".sst") != 0) continue;
        struct stat status;
        if (fstatat(dirfd(listing), entry->d_name, &status, 0) != 0)
            fail("stat %s: %s", entry->d_name, strerror(errno));
        self->stored_bytes += (uint64_t)status.st_size;
        self->files++;
    }
    if (closedir(listing) != 0) fail("close %s: %s", directory, strerror(errno));
}

void totals_print(const totals *self) {
    must_print("{\"total_kvs\":%" PRIu64 ",\"total_bytes\":%" PRIu64 ",\"crc64xor\":\"%016" PRIx64 "\","
               "\"files\":%" PRIu64 ",\"stored_bytes\":%" PRIu64 ",\"duration_seconds\":%.3f}\n",
               self->pairs, self->bytes, self->crc64xor, self->files, self->stored_bytes, self->seconds);
}

double monotonic_seconds(void) {
    struct timespec now;
    if (clock_gettime(CLOCK_MONOTONIC, &now) != 0) fail("read the clock: %s", strerror(errno));
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* A stable sort of records (see record.h) by key, through 16-byte entries.
 *
 * An entry holds a window on its record's key, and where the record lies:
 *
 *     high: key bytes 0-7    low: key bytes 8-10 | min(bytes left, 12) | offset (32 bits)
 *
 * Read as one 128-bit number, entries order by window and then by offset, and offsets rise in
 * the order of arrival. Entries whose windows tie are given the next window and sorted again.
 */
#ifndef FASTMR_RADIX_H
#define FASTMR_RADIX_H

#include "record.h"

#define FM_WINDOW_BYTES 11

typedef struct {
    uint64_t low, high;
} fm_entry;

/* Records that may wrap around the end of a ring: offsets from `first_size` on lie at `second`. */
typedef struct {
    const uint8_t *first;
    size_t first_size;
    const uint8_t *second;
    size_t second_size;
} fm_region;

FM_INLINE const uint8_t *fm_locate(const fm_region *region, uint32_t offset) {
    uintptr_t first = (uintptr_t)region->first, second = (uintptr_t)region->second - region->first_size;
    return (const uint8_t *)((offset < region->first_size ? first : second) + offset);
}

/* `rest` is the part of the key that the window starts on. */
FM_INLINE fm_entry fm_make_entry(const uint8_t *rest, size_t size, uint32_t offset) {
    uint64_t first, second;
    size_t counted = size <= FM_WINDOW_BYTES ? size : FM_WINDOW_BYTES + 1;
    fm_load_head_padded(rest, counted, &first, &second);
    return (fm_entry){__builtin_bswap64(second) >> 40 << 40 | counted << 32 | offset, __builtin_bswap64(first)};
}

/* A sort calls `check(owner)` every few milliseconds, and gives up once that returns -1. */
typedef struct {
    int (*check)(void *owner);
    void *owner;
    size_t work; /* Entries passed over since the last call. */
    int stopped;
} fm_watch;

/* Sort entries that are in offset order, whose keys all share their first `depth` bytes and
 * whose windows start there. `spare` has room for `count` entries. Returns -1 if out of memory.
 * If `watch` has stopped it, the entries are of no use. */
int fm_sort_entries(fm_entry *entries, fm_entry *spare, size_t count, size_t depth, const fm_region *region,
                    fm_watch *watch);

#endif

#include "radix.h"

#include <stdlib.h>

#define MAX_DIGIT_BITS 12
/* Scattering more entries than the caches hold is only fast to a few hundred places. */
#define CACHED_ENTRIES (1 << 17)
#define UNCACHED_DIGIT_BITS 8
#define DIGIT_FIELDS 3
#define RANK_SORT_LIMIT 20
#define LOOK_AHEAD 16
#define WORK_PER_CHECK (1 << 20)

/* A pass uses up at least one of a window's twelve bytes or, if it is narrow, five bits. */
#define MAX_LEVELS 32

typedef struct {
    const fm_region *region;
    uint32_t *counts; /* A histogram for each level of recursion. */
    fm_watch *watch;
} sorter;

/* Count `work` more entries as passed over, and return whether to give up. */
FM_INLINE int stops(fm_watch *watch, size_t work) {
    if ((watch->work += work) >= WORK_PER_CHECK && !watch->stopped) {
        watch->work = 0;
        watch->stopped = watch->check(watch->owner) < 0;
    }
    return watch->stopped;
}

FM_INLINE fm_u128 as_number(fm_entry entry) { return (fm_u128)entry.high << 64 | entry.low; }

/* ---- Sorting by window ---- */

/* Count how many entries precede each: quadratic, but with no branch to mispredict. */
static void rank_sort(const fm_entry *from, fm_entry *to, size_t count) {
    fm_entry copy[RANK_SORT_LIMIT];
    for (size_t i = 0; i < count; i++) copy[i] = from[i];
    for (size_t i = 0; i < count; i++) {
        fm_u128 own = as_number(copy[i]);
        size_t rank = 0;
        for (size_t j = 0; j < count; j++) rank += as_number(copy[j]) < own;
        to[rank] = copy[i];
    }
}

/* A digit is made of the bits that vary in up to three bytes of the window. Text varies in few
 * bits of each byte (decimal digits in four), so one pass gets through more of it this way. */
typedef struct {
    unsigned bits;
    unsigned byte[DIGIT_FIELDS], drop[DIGIT_FIELDS], mask[DIGIT_FIELDS], width[DIGIT_FIELDS];
} digit;

static digit choose_digit(fm_entry varying, unsigned wanted_bits) {
    const uint8_t *bytes = (const uint8_t *)&varying;
    digit chosen = {0};
    for (unsigned byte = 15, field = 0; byte >= 4 && field < DIGIT_FIELDS && chosen.bits < wanted_bits; byte--) {
        if (!bytes[byte]) continue;
        unsigned top = 32 - (unsigned)__builtin_clz(bytes[byte]);
        unsigned width = top - (unsigned)__builtin_ctz(bytes[byte]);
        if (width > wanted_bits - chosen.bits) width = wanted_bits - chosen.bits;
        chosen.byte[field] = byte;
        chosen.drop[field] = top - width;
        chosen.mask[field] = (1u << width) - 1;
        chosen.width[field++] = width;
        chosen.bits += width;
    }
    return chosen;
}

FM_INLINE unsigned digit_of(const fm_entry *entry, const digit *d) {
    const uint8_t *bytes = (const uint8_t *)entry;
    unsigned value = 0;
#pragma GCC unroll 3
    for (int i = 0; i < DIGIT_FIELDS; i++) value = value << d->width[i] | (bytes[d->byte[i]] >> d->drop[i] & d->mask[i]);
    return value;
}

/* Sort `from` into `home`, which is `from` or `other`. Each pass moves entries to the other array. */
static void sort_windows(fm_entry *from, fm_entry *other, fm_entry *home, size_t count, uint32_t *counts,
                         fm_watch *watch) {
    if (count <= RANK_SORT_LIMIT) {
        rank_sort(from, home, count);
        return;
    }
    if (stops(watch, count)) return;
    fm_entry varying = {0, 0};
    size_t descents = 0;
    for (size_t i = 1; i < count; i++) {
        varying.high |= from[i].high ^ from[0].high;
        varying.low |= from[i].low ^ from[0].low;
        descents += as_number(from[i]) < as_number(from[i - 1]);
    }
    if (!descents) { /* Sorted input, and equal windows too, since passes keep offsets in order. */
        if (from != home) memcpy(home, from, count * sizeof *from);
        return;
    }

    unsigned wanted_bits = 64 - (unsigned)__builtin_clzll(count);
    unsigned most_bits = count > CACHED_ENTRIES ? UNCACHED_DIGIT_BITS : MAX_DIGIT_BITS;
    const digit d = choose_digit(varying, wanted_bits < most_bits ? wanted_bits : most_bits);
    size_t buckets = (size_t)1 << d.bits;
    memset(counts, 0, buckets * sizeof *counts);
    for (size_t i = 0; i < count; i++) counts[digit_of(from + i, &d)]++;
    for (uint32_t bucket = 0, start = 0; bucket < buckets; bucket++) {
        uint32_t size = counts[bucket];
        counts[bucket] = start;
        start += size;
    }
    for (size_t done = 0, end; done < count; done = end) { /* In slices, as it may touch new pages. */
        end = count - done > WORK_PER_CHECK ? done + WORK_PER_CHECK : count;
        if (stops(watch, end - done)) return;
        for (size_t i = done; i < end; i++) other[counts[digit_of(from + i, &d)]++] = from[i];
    }

    /* Neighbouring tiny buckets are sorted together, which spares a branch on each. */
    size_t start = 0, previous_end = 0;
    for (size_t bucket = 0; bucket < buckets; bucket++) {
        size_t end = counts[bucket];
        if (end - start > 8) {
            rank_sort(other + start, home + start, previous_end - start);
            start = previous_end;
            if (end - start > 8) {
                sort_windows(other + start, from + start, home + start, end - start, counts + buckets, watch);
                if (watch->stopped) return;
                start = end;
            }
        }
        previous_end = end;
    }
    rank_sort(other + start, home + start, count - start);
}

/* ---- Ties ---- */

FM_INLINE int is_tie(const fm_entry *a, const fm_entry *b) {
    uint64_t difference = (a->high ^ b->high) | (a->low ^ b->low) >> 32;
    return !difference & ((a->low >> 32 & 255) > FM_WINDOW_BYTES);
}

FM_INLINE void prefetch_key(const sorter *s, const fm_entry *entry, size_t depth) {
    const uint8_t *record = fm_locate(s->region, (uint32_t)entry->low);
    __builtin_prefetch(record);
    __builtin_prefetch(record + depth + FM_WINDOW_BYTES);
}

/* Load the windows at `depth`. Returns how many further bytes all the keys share. */
static size_t load_windows(const sorter *s, fm_entry *entries, size_t count, size_t depth) {
    fm_record first, record;
    fm_get_record_padded(fm_locate(s->region, (uint32_t)entries[0].low), &first);
    size_t shared = first.key_size - depth;
    for (size_t i = 0; i < count; i++) {
        if (i % WORK_PER_CHECK == WORK_PER_CHECK - 1 && stops(s->watch, WORK_PER_CHECK)) return 0;
        if (i + LOOK_AHEAD < count) prefetch_key(s, entries + i + LOOK_AHEAD, depth);
        uint32_t offset = (uint32_t)entries[i].low;
        fm_get_record_padded(fm_locate(s->region, offset), &record);
        size_t left = record.key_size - depth;
        entries[i] = fm_make_entry(record.key + depth, left, offset);
        if (i && shared) shared = fm_common_padded(first.key + depth, record.key + depth, left < shared ? left : shared);
    }
    return shared;
}

/* Sort entries whose windows are loaded at `depth`, and then each group of ties among them.
 * The largest group is taken by the loop, so that recursion is at most log2(count) deep. */
static void sort_keys(const sorter *s, fm_entry *entries, fm_entry *spare, size_t count, size_t depth, int loaded) {
    while (count > 1) {
        if (!loaded) {
            size_t shared = load_windows(s, entries, count, depth);
            if (shared > FM_WINDOW_BYTES) load_windows(s, entries, count, depth += shared);
        }
        sort_windows(entries, spare, entries, count, s->counts, s->watch);
        if (stops(s->watch, count)) return;
        depth += FM_WINDOW_BYTES;

        fm_entry *largest = entries;
        size_t largest_count = 0, prefetched = 1;
        for (size_t start = 0, end = 1; end < count; start = end++) {
            if (!is_tie(entries + start, entries + end)) continue;
            while (end < count && is_tie(entries + start, entries + end)) end++;
            if (prefetched <= end) prefetched = end + 1;
            for (; prefetched < count && prefetched < end + LOOK_AHEAD; prefetched++)
                if (is_tie(entries + prefetched - 1, entries + prefetched)) {
                    prefetch_key(s, entries + prefetched - 1, depth);
                    prefetch_key(s, entries + prefetched, depth);
                }
            if (end - start > count / 2) {
                largest = entries + start;
                largest_count = end - start;
            } else {
                sort_keys(s, entries + start, spare, end - start, depth, 0);
                if (s->watch->stopped) return;
            }
        }
        entries = largest;
        count = largest_count;
        loaded = 0;
    }
}

int fm_sort_entries(fm_entry *entries, fm_entry *spare, size_t count, size_t depth, const fm_region *region,
                    fm_watch *watch) {
    sorter s = {region, NULL, watch};
    if (count > RANK_SORT_LIMIT && !(s.counts = malloc(sizeof(uint32_t) * MAX_LEVELS << MAX_DIGIT_BITS))) return -1;
    sort_keys(&s, entries, spare, count, depth, 1);
    free(s.counts);
    return 0;
}

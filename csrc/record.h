/* The one layout of a record, in the ring and in spill blocks alike:
 *
 *     key size (varint) | value size (varint) | key | value
 */
#ifndef FASTMR_RECORD_H
#define FASTMR_RECORD_H

#include "bytes.h"

#define FM_MAX_RECORD_HEADER 10

/* Borrowed from a padded buffer. */
typedef struct {
    const uint8_t *key;
    size_t key_size;
    const uint8_t *value;
    size_t value_size;
} fm_record;

/* Word by word. A wider load of words that were just stored has to wait for them. */
FM_INLINE void fm_copy_record(fm_record *to, const volatile fm_record *from) {
    *to = (fm_record){from->key, from->key_size, from->value, from->value_size};
}

FM_INLINE uint8_t *fm_put_record_padded(uint8_t *to, const fm_record *record) {
    size_t key_size = record->key_size, value_size = record->value_size;
    const uint8_t *key = record->key, *value = record->value;
    to = fm_put_varint(fm_put_varint(to, key_size), value_size);
    fm_copy_padded(to, key, key_size);
    if (value_size) fm_copy_padded(to + key_size, value, value_size);
    return to + key_size + value_size;
}

/* Returns the record's end. The caller checks the sizes if the bytes may be damaged. */
FM_INLINE const uint8_t *fm_get_record_padded(const uint8_t *from, fm_record *record) {
    size_t key_size, value_size;
    from = fm_get_varint_padded(fm_get_varint_padded(from, &key_size), &value_size);
    *record = (fm_record){from, key_size, from + key_size, value_size};
    return from + key_size + value_size;
}

#endif

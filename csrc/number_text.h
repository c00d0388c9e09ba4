/* The common cases of reading and printing numbers, without the GIL. Both give exactly Python's
 * answer or decline, and the caller then asks Python. */
#ifndef FASTMR_NUMBER_TEXT_H
#define FASTMR_NUMBER_TEXT_H

#include "bytes.h"

#define FM_NUMBER_ROOM 32

enum { FM_DECLINED, FM_WHOLE, FM_REAL };

/* One to eight digits at once, with no branch on their number. Returns -1 for anything else. */
FM_INLINE int64_t fm_parse_digits_padded(const uint8_t *text, size_t size) {
    if (size - 1 >= 8) return -1;
    uint64_t digits = (fm_load64(text) ^ 0x3030303030303030u) << (64 - 8 * size);
    if ((digits | (digits + 0x0606060606060606u)) & 0xf0f0f0f0f0f0f0f0u) return -1;
    digits = (digits * 10 + (digits >> 8)) & 0x00ff00ff00ff00ffu;
    digits = (digits * 100 + (digits >> 16)) & 0x0000ffff0000ffffu;
    return (int64_t)(uint32_t)(digits * 10000 + (digits >> 32));
}

/* Read [sign] digits [. digits] [e [sign] digits] from a padded buffer into `whole` or `real`. */
int fm_parse_number(const uint8_t *text, size_t size, int64_t *whole, double *real);

/* Both return the end of what they wrote; fm_print_real returns NULL to decline. */
uint8_t *fm_print_whole(uint8_t *to, int64_t number);
uint8_t *fm_print_real(uint8_t *to, double number);

#endif

/* The common cases of reading and printing numbers, without the GIL. Both give exactly Python's
 * answer or decline, and the caller then asks Python. */
#ifndef FASTMR_NUMBER_TEXT_H
#define FASTMR_NUMBER_TEXT_H

#include "bytes.h"

#define FM_NUMBER_ROOM 32

enum { FM_DECLINED, FM_WHOLE, FM_REAL };

/* Read [sign] digits [. digits] [e [sign] digits] from a padded buffer into `whole` or `real`. */
int fm_parse_number(const uint8_t *text, size_t size, int64_t *whole, double *real);

/* Both return the end of what they wrote; fm_print_real returns NULL to decline. */
uint8_t *fm_print_whole(uint8_t *to, int64_t number);
uint8_t *fm_print_real(uint8_t *to, double number);

#endif

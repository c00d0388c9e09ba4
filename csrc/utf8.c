/* Check UTF-8 without the GIL, by a state machine that costs one shift a byte.
 *
 * A state is a bit position. A byte's row holds, at each state's position, the six-bit position
 * of the next state. State 0 is the error, which no byte leaves.
 */
#include "scan.h"

enum { READY = 6, ONE_MORE = 12, TWO_MORE = 18, THREE_MORE = 24,
       AFTER_E0 = 30, AFTER_ED = 36, AFTER_F0 = 42, AFTER_F4 = 48 };

static uint64_t rows[256];

static void allow(int state, int first_byte, int last_byte, uint64_t next_state) {
    for (int byte = first_byte; byte <= last_byte; byte++) rows[byte] |= next_state << state;
}

/* The well-formed byte sequences of the Unicode standard: no overlong form, no surrogate. */
__attribute__((constructor)) static void build_rows(void) {
    allow(READY, 0x00, 0x7f, READY);
    allow(READY, 0xc2, 0xdf, ONE_MORE);
    allow(READY, 0xe0, 0xe0, AFTER_E0);
    allow(READY, 0xe1, 0xec, TWO_MORE);
    allow(READY, 0xed, 0xed, AFTER_ED);
    allow(READY, 0xee, 0xef, TWO_MORE);
    allow(READY, 0xf0, 0xf0, AFTER_F0);
    allow(READY, 0xf1, 0xf3, THREE_MORE);
    allow(READY, 0xf4, 0xf4, AFTER_F4);
    allow(ONE_MORE, 0x80, 0xbf, READY);
    allow(TWO_MORE, 0x80, 0xbf, ONE_MORE);
    allow(THREE_MORE, 0x80, 0xbf, TWO_MORE);
    allow(AFTER_E0, 0xa0, 0xbf, ONE_MORE);
    allow(AFTER_ED, 0x80, 0x9f, ONE_MORE);
    allow(AFTER_F0, 0x90, 0xbf, TWO_MORE);
    allow(AFTER_F4, 0x80, 0x8f, TWO_MORE);
}

int fm_is_utf8(const uint8_t *data, size_t size) {
    uint64_t state = READY;
    for (; size >= 16; data += 16, size -= 16) {
        if ((state & 63) == READY && fm_is_ascii_padded(data, 16)) continue;
#pragma GCC unroll 16
        for (int i = 0; i < 16; i++) state = rows[data[i]] >> (state & 63);
    }
    for (; size; data++, size--) state = rows[*data] >> (state & 63);
    return (state & 63) == READY;
}

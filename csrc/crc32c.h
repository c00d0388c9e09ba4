/* CRC-32C (Castagnoli), as iSCSI and ext4 use it: "123456789" gives 0xe3069283. */
#ifndef FASTMR_CRC32C_H
#define FASTMR_CRC32C_H

#include "bytes.h"

/* The checksum of the bytes that gave `crc`, followed by these. */
uint32_t fm_crc32c_extend(uint32_t crc, const uint8_t *data, size_t size);

FM_INLINE uint32_t fm_crc32c(const uint8_t *data, size_t size) { return fm_crc32c_extend(0, data, size); }

#endif

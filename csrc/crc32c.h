/* CRC-32C (Castagnoli), as iSCSI and ext4 use it: "123456789" gives 0xe3069283. */
#ifndef FASTMR_CRC32C_H
#define FASTMR_CRC32C_H

#include "bytes.h"

uint32_t fm_crc32c(const uint8_t *data, size_t size);

#endif

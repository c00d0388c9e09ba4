"""A hash table of bounded size that folds each key's numbers before they are sorted.

It is open-addressed with linear probing. A slot is a packed key and then the key's cells:

    short key:  up to 14 bytes after the tag, zero-filled | tag | their number + 1
    long key:   hash (8) | offset among the long keys (4) | size (2) | tag | LONG

The last byte is 0 only in an empty slot. Keys come in batches, so that all their slots can be
fetched from memory side by side before the first is looked at.
"""
cimport cython
from libc.stdint cimport uint32_t
from libc.string cimport memcpy, memset

from fastmr.core.cells cimport BATCH
from fastmr.core.fold cimport MEAN, SUM, fold_cell, fold_cells
from fastmr.core.kernels cimport (
    copy_padded, equal_padded, hash_padded, load_head_padded, mix, prefetch, u128,
)

cdef enum:
    SHORT_BYTES = 14
    LONG = 255
    LOOK_AHEAD = 48
    GROWTH = 2
    SMALLEST_CAPACITY = 1024

cdef uint64_t OFFSET_BITS = 0xffffffff


cdef inline Packed pack(SplitKey key) noexcept nogil:
    cdef Packed packed
    if key.size > SHORT_BYTES:
        return Packed(
            hash_padded(key.rest, key.size),
            <uint64_t>LONG << 56 | <uint64_t>key.tag << 48 | <uint64_t>key.size << 32)
    load_head_padded(key.rest, key.size, &packed.first, &packed.second)
    packed.second |= <uint64_t>(key.size + 1) << 56 | <uint64_t>key.tag << 48
    return packed


cdef inline bint is_long(const Packed* packed) noexcept nogil:
    return packed.second >> 56 == LONG


cdef inline size_t home(Packed packed, size_t capacity) noexcept nogil:
    """Scaling the hash, unlike a remainder, keeps slots in order when the table grows."""
    return <size_t>(<u128>(mix(packed.first, packed.second) * 0x9e3779b97f4a7c15u) * capacity >> 64)


cdef struct Slots:
    uint8_t* first
    uint8_t* end
    size_t stride
    const uint8_t* long_keys


cdef inline Packed* probe(
    const Slots* slots, uint8_t* at, Packed packed, const SplitKey* key
) noexcept nogil:
    """The key's slot, or the empty one where it belongs."""
    cdef Packed* slot
    while True:
        slot = <Packed*>at
        if ((slot.first ^ packed.first) | (slot.second ^ packed.second)) == 0 and not is_long(slot):
            return slot
        if slot.second == 0:
            return slot
        if (slot.first == packed.first and is_long(slot)
                and slot.second & ~OFFSET_BITS == packed.second
                and equal_padded(
                    slots.long_keys + <uint32_t>slot.second, key.size, key.rest, key.size)):
            return slot
        at += slots.stride
        if at == slots.end:
            at = slots.first


cdef inline Slots slots_of(CombineTable table) noexcept nogil:
    cdef uint8_t* first = table._slots.data
    return Slots(
        first, first + table._capacity * table._stride, table._stride, table._long_keys.data)


@cython.final
cdef class CombineTable:
    """Holds at most `size` bytes, even while it grows. Keys are shorter than MAX_TABLE_KEY."""

    def __init__(self, Fold fold not None, size_t size):
        self._fold = fold
        self._bytes = size
        self._stride = sizeof(Packed) + fold.width * sizeof(Cell)
        # A third is for the slots being left behind while it grows, and then for long keys.
        self._max_capacity = max(<size_t>4, size * 2 // 3 // self._stride)
        self._long_keys = Pages(min(size, <size_t>1 << 31) + MAX_TABLE_KEY)
        cdef size_t capacity = self._max_capacity
        while capacity >= GROWTH * SMALLEST_CAPACITY:
            capacity //= GROWTH
        self._slots = Pages(capacity * self._stride)
        self._resize(capacity)

    cdef void _resize(self, size_t capacity) noexcept nogil:
        # A probe that goes on to a second slot is a mispredicted branch, so stay sparse while
        # there is room to.
        self._capacity = capacity
        self._limit = capacity * 3 // 4 if capacity * GROWTH > self._max_capacity else capacity // 2

    cdef Py_ssize_t fold(
        self, const SplitKey* keys, const Cell* cells, size_t count
    ) except -1 nogil:
        """Fold up to BATCH keys' cells in order, and return how many were taken. It stops at a
        new key that finds the table `full`, or at cells that cannot join their key's."""
        cdef Packed packed[BATCH]
        cdef uint8_t* homes[BATCH + LOOK_AHEAD]
        cdef Slots slots = slots_of(self)
        cdef Packed* slot
        cdef size_t i, width = self._fold.width, capacity = self._capacity
        cdef bint one_sum = width == 1 and self._fold.kinds[0] <= MEAN
        for i in range(count):
            packed[i] = pack(keys[i])
            homes[i] = slots.first + home(packed[i], capacity) * slots.stride
            if i < LOOK_AHEAD:
                prefetch(homes[i])
        for i in range(count, count + LOOK_AHEAD):
            homes[i] = slots.first

        for i in range(count):
            prefetch(homes[i + LOOK_AHEAD])
            slot = probe(&slots, homes[i], packed[i], keys + i)
            if slot.second != 0:
                if not (fold_cell(SUM, <Cell*>(slot + 1), cells + i) if one_sum
                        else fold_cells(self._fold, <Cell*>(slot + 1), cells + i * width)):
                    return i
                continue
            if self.count >= self._limit and self._grow():
                return i + self.fold(keys + i, cells + i * width, count - i)
            if self.count >= self._limit or not store_key(self, slot, packed[i], keys[i]):
                self.full = True
                return i
            (<Cell*>(slot + 1))[0] = cells[i * width]
            if width > 1:
                memcpy(slot + 1, cells + i * width, width * sizeof(Cell))
        return count

    cdef Cell* find(self, SplitKey key) noexcept nogil:
        """The key's cells, or NULL."""
        cdef Slots slots = slots_of(self)
        cdef Packed packed = pack(key)
        cdef Packed* slot = probe(
            &slots, slots.first + home(packed, self._capacity) * slots.stride, packed, &key)
        return <Cell*>(slot + 1) if slot.second else NULL

    cdef Cell* next_entry(self, SplitKey* key) noexcept nogil:
        """Go through the keys, in no order. NULL ends them, and then clear() is due."""
        cdef Packed* slot
        while self._cursor < self._capacity:
            slot = <Packed*>(self._slots.data + self._cursor * self._stride)
            self._cursor += 1
            if slot.second == 0:
                continue
            key[0] = SplitKey(<const uint8_t*>slot, (slot.second >> 56) - 1, slot.second >> 48 & 255)
            if is_long(slot):
                key.rest = self._long_keys.data + <uint32_t>slot.second
                key.size = slot.second >> 32 & 0xffff
            return <Cell*>(slot + 1)
        return NULL

    cdef void clear(self) noexcept nogil:
        memset(self._slots.data, 0, self._slots.size)
        self.count = self._cursor = self._long_keys_size = 0
        self.full = False

    cdef int _grow(self) except -1 with gil:
        """Return whether there was room to."""
        cdef size_t capacity = self._capacity * GROWTH
        cdef size_t needed = (capacity + self._capacity) * self._stride + self._long_keys_peak
        if capacity > self._max_capacity or needed > self._bytes:
            if self._limit >= self._capacity * 3 // 4:
                return 0
            self._limit = self._capacity * 3 // 4
            return 1
        cdef Slots old = slots_of(self)
        cdef Pages old_pages = self._slots
        self._slots = Pages(capacity * self._stride)
        self._resize(capacity)
        with nogil:
            move_slots(old, slots_of(self), capacity)
        del old_pages
        return 1


cdef inline bint store_key(
    CombineTable table, Packed* slot, Packed packed, SplitKey key
) noexcept nogil:
    """Return false if there is no room for a long key."""
    cdef size_t end = table._long_keys_size + key.size
    if is_long(&packed):
        if table.count and (end + table._slots.size > table._bytes or end > table._long_keys.size):
            return False
        copy_padded(table._long_keys.data + table._long_keys_size, key.rest, key.size)
        packed.second |= table._long_keys_size
        table._long_keys_size = end
        table._long_keys_peak = max(end, table._long_keys_peak)
    slot[0] = packed
    table.count += 1
    return True


cdef void move_slots(Slots old, Slots new, size_t capacity) noexcept nogil:
    cdef Packed packed
    cdef uint8_t* to
    while old.first != old.end:
        packed = (<Packed*>old.first)[0]
        if packed.second:
            if is_long(&packed):
                packed.second &= ~OFFSET_BITS
            to = new.first + home(packed, capacity) * new.stride
            while (<Packed*>to).second:
                to = new.first if to + new.stride == new.end else to + new.stride
            memcpy(to, old.first, old.stride)
        old.first += old.stride

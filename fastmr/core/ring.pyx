"""The circular buffer that holds records until they are spilled.

It holds up to two regions: the sealed one, which is being spilled, and the open one behind it.

    straight:   | free | sealed | open | free |        wrapped:   | open | free | sealed | open | |
                      tail     open   head                              head   tail     open  wrap

- A record never straddles the end. `wrap` is where the bytes stop before they go on at 0, and is
  itself 0 while they do not.
- The head stays PADDING bytes short of the tail, since records are written by padded copies.
- Only the thread that writes records moves a cursor. The spilling thread reads the Region that
  seal() returned, and the writer calls release() once that thread has ended.
"""
cimport cython


@cython.final
cdef class Ring:
    def __init__(self, size_t capacity):
        self.capacity = capacity
        self._pages = Pages(capacity)

    cdef Region seal(self) noexcept nogil:
        """Close the open region and return it. No other may be sealed."""
        cdef const uint8_t* data = self._pages.data
        cdef size_t start = self._open
        self._open = self._head
        if start > self._head:
            return Region(data + start, self._wrap - start, data, self._head)
        return Region(data + start, self._head - start, data, 0)

    cdef void release(self) noexcept nogil:
        """Give the sealed region's room back."""
        if self._open == self._head:
            self._open = self._head = 0
        if self._open <= self._head:
            self._wrap = 0
        self._tail = self._open

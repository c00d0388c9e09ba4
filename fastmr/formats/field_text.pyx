"""A field as JSON, or as the text of a CSV cell. `errors` is for bytes that are not UTF-8."""
from libc.math cimport isfinite, isnan

from fastmr.formats.shapes cimport column_name, plain

from _json import encode_basestring

from fastmr.core.errors import UnusableRecord, shown, type_name

# Valid as they are, but many readers of lines would cut there.
cdef dict LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
# Whose str() is the usual way to write them. They are named so that none has to be imported.
cdef frozenset PRINTED_MODULES = frozenset(
    ["datetime", "uuid", "pathlib", "ipaddress", "fractions"])


cdef str int_text(object number):
    try:
        return str(number)
    except ValueError:  # Python's own str() refuses thousands of digits.
        from decimal import Decimal
        return format(Decimal(number), "f")


cdef str cell_text(object value, str errors):
    value = plain(value)
    kind = type(value)
    if kind is list or kind is dict:
        return json_text(value, errors)
    if kind is bytes:
        return _decoded(value, errors)
    if kind is int:
        return int_text(value)
    if hasattr(value, "isoformat"):
        return value.isoformat()
    return "" if value is None else str(value)


cpdef str json_text(object value, str errors):
    """On one line. A lone surrogate is left in, for the encoder to escape."""
    cdef list pieces = []
    _add_json(pieces, plain(value), errors)
    cdef str text = "".join(pieces)
    if not text.isascii() and ("\x85" in text or "\u2028" in text or "\u2029" in text):
        return text.translate(LINE_BREAKS)
    return text


cdef int _add_json(list pieces, object value, str errors) except -1:
    kind = type(value)
    if kind is dict:
        before = "{"
        for name, item in (<dict>value).items():
            pieces.append(before)
            pieces.append(encode_basestring(name if type(name) is str else _name(name, value)))
            pieces.append(":")
            _add_json(pieces, item, errors)
            before = ","
        pieces.append("}" if value else "{}")
    elif kind is list:
        before = "["
        for item in <list>value:
            pieces.append(before)
            _add_json(pieces, item, errors)
            before = ","
        pieces.append("]" if value else "[]")
    else:
        pieces.append(encode_basestring(value) if kind is str else _scalar(value, errors))
    return 0


cdef str _name(object name, dict holder):
    cdef str text = column_name(name)
    if text in holder:
        raise UnusableRecord(f"{shown(holder)} would have the name {text!r} twice in JSON")
    return text


cdef str _scalar(object value, str errors):
    kind = type(value)
    if kind is int:
        return int_text(value)
    if kind is float:
        return repr(value) if isfinite(value) else _not_finite(value)
    if kind is bool:
        return "true" if value else "false"
    if value is None:
        return "null"
    if kind is bytes:
        return encode_basestring(_decoded(value, errors))
    if hasattr(value, "isoformat"):
        return encode_basestring(value.isoformat())
    module = kind.__module__.partition(".")[0]
    if module == "decimal":
        return str(value) if value.is_finite() else _not_finite(float(value))
    if module in PRINTED_MODULES or (module == "numpy" and value.dtype.kind in "mM"):
        return encode_basestring(str(value))
    raise UnusableRecord(
        f"{shown(value)} cannot be written as JSON, which has no {type_name(value)}. "
        "Emit a dict, a dataclass or text in its place")


cdef str _not_finite(double number):
    """JSON has no such numbers."""
    return "null" if isnan(number) else '"Infinity"' if number > 0 else '"-Infinity"'


cdef str _decoded(bytes data, str errors):
    try:
        return data.decode("utf-8", errors)
    except UnicodeDecodeError:
        raise UnusableRecord(
            f"the bytes {shown(data)} are not UTF-8, so they cannot be written as text. Decode "
            'them, emit their base64, or give the output errors="surrogateescape"') from None

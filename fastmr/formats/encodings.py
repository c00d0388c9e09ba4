"""Check the names of encodings and error handlers when a format is made, not at its first line."""

import codecs

from fastmr.core.errors import BadInput

_LINE_SYNTAX = '\t\n\r ",;'


def checked_encoding(encoding: str, errors: str) -> str:
    """The encoding's standard name. Lines are cut as bytes, so it has to extend ASCII."""
    try:
        codecs.lookup_error(errors)
        name = codecs.lookup(encoding).name.removesuffix("-sig")
        extends_ascii = _LINE_SYNTAX.encode(name) == _LINE_SYNTAX.encode("ascii")
    except LookupError as error:
        raise ValueError(str(error)) from None
    if not extends_ascii:
        raise ValueError(
            f"the encoding {encoding} is not supported, because its line ends are not ASCII's. "
            "Convert the file to UTF-8 first"
        )
    return name


def encoded(text: str, encoding: str | None, role: str) -> bytes:
    try:
        return text.encode(encoding or "utf-8", "surrogateescape")
    except UnicodeEncodeError:
        raise BadInput(f"the {role} {text!r} cannot be written in {encoding}") from None

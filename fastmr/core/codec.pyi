from collections.abc import Callable

CODEC_NAMES: tuple[str, ...]

class Codec:
    number: int

class PackageCodec(Codec):
    def __init__(
        self,
        number: int,
        compress: Callable[[bytes], bytes],
        expand: Callable[[bytes, int], bytes],
        error: type[Exception],
    ) -> None: ...

class Lz4Codec(Codec): ...

def codec_named(name: str) -> Codec: ...

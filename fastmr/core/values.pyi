from fastmr.core.classes import ClassTable

class ValueCodec:
    classes: ClassTable
    met_objects: bool
    def __init__(self, classes: ClassTable | None = None) -> None: ...

from fastmr.core.fold import Fold

class CombineTable:
    def __init__(self, fold: Fold, size: int) -> None: ...

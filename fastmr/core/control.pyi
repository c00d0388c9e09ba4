class Control:
    cancelled: bool
    work_wanted: bool

"""No user code: every line goes through the buffer, the spills and the merge."""

import fastmr

job = fastmr.Job()

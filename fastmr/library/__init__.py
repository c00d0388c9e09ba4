"""The core without a job: sorting, grouping and merging inside the caller's own process."""

"""Jobs that get advice, timed before and after it is followed."""

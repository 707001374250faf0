"""Arguments, logging and exit codes: the only layer that prints."""

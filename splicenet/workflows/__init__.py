"""One module a command. These functions are also the Python API."""

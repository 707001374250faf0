"""Types, base encoding, settings and errors. Nothing here reads user files or imports torch."""

"""The `splicenet rna` commands."""

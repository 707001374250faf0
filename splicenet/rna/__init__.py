"""RNA-seq: counting, isoform abundances, and tests of splicing and expression. Nothing here imports torch."""

"""Made-up RNA-seq data with a known truth."""

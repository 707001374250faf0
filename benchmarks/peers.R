# Runs one of the established tools, and prints the seconds that it took without start-up, reading and writing.
# Usage: Rscript peers.R METHOD COUNTS SHEET GROUP OUTPUT
given <- commandArgs(trailingOnly = TRUE)
method <- given[1]
table <- read.delim(given[2], check.names = FALSE)
sheet <- read.delim(given[3], row.names = 1)
counts <- as.matrix(table[rownames(sheet)])
rownames(counts) <- if (method == "dexseq") NULL else table[[1]]
group <- factor(sheet[[given[4]]])
if (method == "dexseq") suppressMessages(library(DEXSeq))
if (method %in% c("edger", "voom")) suppressMessages(library(edgeR))

began <- proc.time()[["elapsed"]]
if (method == "dexseq") {
  data <- DEXSeqDataSet(counts, data.frame(condition = group), ~ sample + exon + condition:exon, table$bin_id, table$gene_id)
  data <- testForDEU(estimateDispersions(estimateSizeFactors(data), quiet = TRUE))
  values <- perGeneQValue(DEXSeqResults(data))
} else if (method %in% c("ks", "wilcoxon")) {
  counts <- counts[rowSums(counts > 0) > 5, ]
  scaled <- t(t(counts) / colSums(counts) * median(colSums(counts)))
  test <- if (method == "ks") ks.test else wilcox.test
  first <- group == levels(group)[1]
  values <- suppressWarnings(apply(scaled, 1, function(x) test(x[first], x[!first], exact = FALSE)$p.value))
} else {
  data <- calcNormFactors(DGEList(counts[rowSums(counts > 0) >= 30, ]))
  design <- model.matrix(~group)
  values <- if (method == "edger") {
    glmQLFTest(glmQLFit(estimateDisp(data, design), design))$table$PValue
  } else {
    eBayes(lmFit(voom(data, design), design))$p.value[, 2]
  }
  names(values) <- rownames(data)
}
seconds <- proc.time()[["elapsed"]] - began
write.table(data.frame(gene_id = names(values), value = values), given[5], sep = "\t", quote = FALSE, row.names = FALSE)
cat(seconds)

# Times cv.glmnet on FOLDER/columns.bin, which holds y and then each column of X.
# Arguments: FOLDER, rows, the lasso's share, the seconds after which to stop repeating, cores.
suppressMessages(library(glmnet))
arguments <- commandArgs(trailingOnly = TRUE)
numbers <- as.numeric(arguments[-1])
path <- file.path(arguments[1], "columns.bin")
columns <- matrix(readBin(path, "double", file.size(path) / 8), nrow = numbers[1])
y <- columns[, 1]
X <- columns[, -1]
rm(columns)
parallel <- requireNamespace("doMC", quietly = TRUE)
if (parallel) doMC::registerDoMC(numbers[4])

set.seed(0)
times <- c()
while (sum(times) < numbers[3]) {
  timing <- system.time(fit <- cv.glmnet(X, y, alpha = numbers[2], nfolds = 5, parallel = parallel))
  times <- c(times, timing[["elapsed"]])
}
cat(sprintf("%.17g", c(min(times), as.numeric(coef(fit, s = "lambda.min")))))

# Rscript scripts/lint.R FILE...

# Undefined names are left to R CMD check, which sees the whole package.
linters <- lintr::linters_with_defaults(object_usage_linter = NULL)
lints <- lapply(commandArgs(trailingOnly = TRUE), lintr::lint, linters)
for (found in Filter(length, lints)) print(found)
quit(status = as.integer(any(lengths(lints) > 0L)))

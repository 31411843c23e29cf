# What the store's metadata has no column for: STORE/hasrun/ledger.
#
# It has a line for each target that hasrun saw built or restored, and a name's
# last line counts. `data` is targets' hash, which ties the line to its row.

ledger_columns <- c("name", "data", "basis", "fingerprint", "digests")

own_directory <- function(store) file.path(store, "hasrun")

ledger_path <- function(store) file.path(own_directory(store), "ledger")

# A list of lines, by name. One that a crash cut short lacks the final dot.
read_ledger <- function(store) {
  path <- ledger_path(store)
  texts <- if (file.exists(path)) {
    readLines(path, warn = FALSE, encoding = "UTF-8")
  }
  lines <- strsplit(as.character(texts), "\t", fixed = TRUE)
  lines <- lines[lengths(lines) == length(ledger_columns) + 1L]
  lines <- lapply(lines, `names<-`, c(ledger_columns, "end"))
  names(lines) <- pluck(lines, "name")
  lines[!duplicated(names(lines), fromLast = TRUE)]
}

# Drops the lines that no longer count.
rewrite_ledger <- function(store, lines) {
  dir.create(own_directory(store), showWarnings = FALSE)
  draft <- paste0(ledger_path(store), ".new")
  writeLines(vapply(lines, paste, "", collapse = "\t"), draft, useBytes = TRUE)
  file.rename(draft, ledger_path(store))
}

# Returns the text to append, if the line is new. `entry` is NULL for a result
# that the cache doesn't have.
set_line <- function(run, name, data, basis, entry) {
  line <- c(
    name = name, data = data, basis = basis,
    fingerprint = entry$fingerprint %||% "",
    digests = if (is.null(entry)) "" else stored_digests(entry), end = "."
  )
  if (!identical(run$ledger[[name]], line)) {
    assign(name, line, run$ledger)
    paste0(paste(line, collapse = "\t"), "\n")
  }
}

append_texts <- function(run, texts) {
  if (length(texts)) cat(texts, file = run$ledger_path, sep = "", append = TRUE)
}

add_line <- function(run, row, basis, entry) {
  append_texts(run, set_line(run, row$name, row$data, basis, entry))
}

# One write for the hits of branches that are new to the store. A line whose hit
# is never taken matches no row.
add_first_lines <- function(run, names, hits, basis) {
  append_texts(run, unlist(Map(function(name, hit) {
    if (!is.null(hit) && !run$meta$exists_record(name)) {
      set_line(run, name, hit$row$data, basis, hit$entry)
    }
  }, names, hits)))
}

line_for <- function(run, name, row) {
  line <- run$ledger[[name]]
  if (!is.null(line) && identical(line[["data"]], row$data)) line
}

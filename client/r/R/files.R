# The files that targets read and write.

# Named by path. `known` has the digests of files that aren't there yet.
digest_files <- function(paths, known = NULL) {
  paths <- as.character(paths)
  digests <- structure(character(length(paths)), names = paths)
  is_known <- paths %in% names(known)
  digests[is_known] <- as.character(known[paths[is_known]])
  is_there <- !is_known & file.exists(paths)
  if (any(is_there)) {
    reply <- ask("hash", paths = I(path.expand(paths[is_there])))
    digests[is_there] <- pluck(reply$outputs, "digest")
  }
  digests
}

# Whether each is a plain path below the project's directory.
is_inside <- function(paths) {
  !grepl("^[/~]|(^|/)[.][.](/|$)|^[./]*$|[|*\n]", paths)
}

# Whether each path is one of `places`, or below one.
lies_in <- function(paths, places) {
  if (!length(paths) || !length(places)) {
    return(logical(length(paths)))
  }
  real <- function(paths) paste0(normalizePath(paths, mustWork = FALSE), "/")
  places <- real(places)
  vapply(real(paths), function(path) any(startsWith(path, places)), NA)
}

# Text in the code that names a file or a directory of the project, which the
# target may well read without declaring it.
mentioned_paths <- function(run, context) {
  texts <- Filter(is_name, context$strings)
  texts <- texts[suppressWarnings(file.exists(texts))]
  texts <- texts[!lies_in(texts, c(run$store, "/dev", "/proc", "/sys"))]
  # A file target's directories are mostly where it and its like write.
  counts <- !dir.exists(texts) | (!context$makes_files & is_inside(texts))
  sort(texts[counts], method = "radix")
}

# The time by the file system's clock, which may not be this host's.
file_system_time <- function(run) {
  path <- file.path(own_directory(run$store), "clock")
  cat("now\n", file = path)
  file.mtime(path)
}

# Whether the target wrote all of these, rather than pointing at them.
were_written <- function(paths, key, started) {
  below <- list.files(
    paths[dir.exists(paths)],
    all.files = TRUE, full.names = TRUE, recursive = TRUE
  )
  about <- file.info(c(paths[!dir.exists(paths)], below), extra_cols = FALSE)
  length(paths) > 0L && all(!nzchar(Sys.readlink(paths))) &&
    isTRUE(all(about$mtime >= started & about$ctime >= started)) &&
    !any(lies_in(paths, key$declared), lies_in(key$declared, paths))
}

# The digests of the files that this target left last time, named by path.
earlier_outputs <- function(run, name, row) {
  line <- line_for(run, name, row)
  if (is.null(line) || row$format != "file") {
    return(NULL)
  }
  digests <- strsplit(line[["digests"]], ",", fixed = TRUE)[[1L]]
  paths <- paths_of(row)
  if (length(digests) == length(paths)) structure(digests, names = paths)
}

# A file target's outputs in the order of its paths.
file_outputs <- function(entry, paths) {
  names <- pluck(entry$outputs, "name")
  entry$outputs[match(paste0("file", seq_along(paths)), names)]
}

# Why the files of a hit can't be put in place, or NULL. Only the target's own,
# unedited output is ever replaced.
obstacle_to <- function(hit, earlier) {
  paths <- as.character(hit$row$path)
  if (!all(is_inside(paths))) {
    return("the stored result has a file outside the project")
  }
  present <- digest_files(paths)
  wanted <- pluck(file_outputs(hit$entry, paths), "digest")
  is_own <- vapply(paths, function(path) {
    identical(unname(earlier[path]), present[[path]])
  }, NA)
  blocked <- (nzchar(present) & present != wanted & !is_own) |
    !Sys.readlink(paths) %in% c("", NA)
  if (any(blocked)) {
    sprintf("the stored result would overwrite '%s'", paths[blocked][1L])
  }
}

restore_files <- function(hit) {
  paths <- as.character(hit$row$path)
  outputs <- file_outputs(hit$entry, paths)
  differs <- digest_files(paths) != pluck(outputs, "digest")
  differs <- which(differs & !duplicated(paths))
  # The agent didn't see the target write them, and would set them aside.
  unlink(paths[differs], recursive = TRUE, expand = FALSE)
  items <- lapply(unname(differs), function(i) {
    list(output = outputs[[i]], path = paths[i])
  })
  # One inside another must wait for it.
  is_nested <- lies_in(dirname(paths[differs]), paths[differs])
  if (!all(is_nested)) ask("restore", items = items[!is_nested])
  for (item in items[is_nested]) ask("restore", items = list(item))
}

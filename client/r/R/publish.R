# Stores the result of a target that has just been built.

# After these, a value may spell out where the project is.
locating_calls <- c(
  "getwd", "normalizePath", "here", "path.expand", "file_path_as_absolute",
  "path_abs", "path_real", "path_wd"
)

# The name of the first of `texts` that the file holds, compressed or not.
find_in_file <- function(path, texts) {
  if (!length(texts)) {
    return(NULL)
  }
  connection <- gzfile(path, "rb")
  on.exit(close(connection))
  overlap <- max(nchar(texts, "bytes"))
  bytes <- raw()
  while (length(more <- readBin(connection, "raw", 2^20))) {
    bytes <- c(utils::tail(bytes, overlap), more)
    for (name in names(texts)) {
      if (length(grepRaw(charToRaw(texts[[name]]), bytes, fixed = TRUE))) {
        return(name)
      }
    }
  }
}

# Why this result would be wrong for others, or NULL.
reason_to_withhold <- function(run, context, before, after, paths) {
  inputs <- function(key) key$files[!lies_in(names(key$files), paths)]
  is_steady <- identical(inputs(before), inputs(after)) &&
    identical(digest_files(names(context$files)), context$files)
  if (!is_steady) {
    return("a file that it uses or names changed while it ran")
  }
  if (context$makes_files) {
    if (!all(is_inside(paths))) "its paths aren't relative and in the project"
  } else if (dir.exists(paths)) {
    "its format writes a directory"
  } else {
    texts <- labelled("the credential %s", run$credentials)
    if (any(locating_calls %in% context$calls)) {
      texts["the path of this directory"] <- getwd()
      texts["the path of your home"] <- paste0(path.expand("~"), "/")
    }
    found <- find_in_file(paths, texts)
    if (!is.null(found)) paste("its value holds", found)
  }
}

# What of the row doesn't follow from the recipe.
shared_row <- function(row, paths) {
  children <- as.character(unlist(row$children))
  to_json(list(
    data = row$data, size = row$size, bytes = row$bytes, path = I(paths),
    children = I(children[!is.na(children)]),
    warnings = if (!is.na(row$warnings)) row$warnings
  ))
}

# The digests of the values and files that went in, for lineage.
used_digests <- function(run, target, key) {
  holders <- unlist(lapply(target$deps, holders_of, run = run))
  lines <- lapply(holders, function(x) line_for(run, x, run$meta$get_row(x)))
  values <- pluck(Filter(length, lines), "digests")
  digests <- c(unlist(strsplit(values, ",", fixed = TRUE)), unname(key$files))
  unique(digests[nzchar(digests)])
}

# Returns the entry, or NULL. `job` is what was noted when the target started.
publish <- function(run, context, target, row, job) {
  outputs <- if (context$makes_files) paths_of(row) else character()
  # One that only points at an input has nothing to store.
  if (context$makes_files && !were_written(outputs, job$key, job$started)) {
    return(NULL)
  }
  paths <- if (context$makes_files) outputs else object_path(run, row$name)
  # Later branches must see files as they are now, too.
  context$common <- NULL
  key <- key_of(run, context, target, outputs)
  reason <- reason_to_withhold(run, context, job$key, key, paths) %||%
    describe_untracked(run, target, c(names(key$files), paths))
  if (!is.null(reason)) {
    say_once(run, paste0(context$name, " isn't shared: ", reason))
    return(NULL)
  }
  names(paths) <- if (context$makes_files) {
    paste0("file", seq_along(paths))
  } else {
    "value"
  }
  result <- ask("store", entries = list(list(
    recipe = verbatim(key$recipe),
    files = as.list(paths),
    values = list(
      row = shared_row(row, outputs),
      context = to_json(as.list(key$fields[order(names(key$fields))]))
    ),
    used = I(used_digests(run, target, key)),
    label = context$name,
    summary = paste("target", row$name),
    seconds = row$seconds,
    replace = context$name %in% run$refresh
  )))$results[[1L]]
  mark_as_latest(context, result$entry)
  if (result$outcome != "conflict") result$entry
}

latest_name <- function(context) paste0("targets/latest/", context$name)

# Gives explanations something to compare with in an empty store.
mark_as_latest <- function(context, entry) {
  if (is.null(context$is_marked)) {
    context$is_marked <- TRUE
    ref <- list(name = latest_name(context), fingerprint = entry$fingerprint)
    ask("set_refs", space = "hashes", refs = list(ref), replace = TRUE)
  }
}

conclude <- function(run, target) {
  job <- run$jobs[[target$name]]
  assign(target$name, NULL, run$jobs)
  is_built <- inner$metrics_outcome(target$metrics) == "completed"
  if (!is_built || is.null(job$context$basis)) {
    return()
  }
  context <- job$context
  row <- run$meta$get_row(target$name)
  entry <- if (!is.null(job$key)) {
    try_cache(run, publish(run, context, target, row, job))
  }
  add_line(run, row, context$basis, entry)
}

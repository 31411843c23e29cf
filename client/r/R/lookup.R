# Finds a target's result, and puts it in the store's metadata.

# How many branches one request asks for.
batch_size <- 2000L

# For each recipe: NULL, or the `entry` and the stored part of its `row`.
look_up <- function(run, recipes) {
  keys <- verbatim_list(paste0('{"recipe":', recipes, "}"))
  reply <- try_cache(run, ask(
    "lookup",
    keys = keys, values = I("row"), peek = !run$active
  ))
  hits <- vector("list", length(recipes))
  found <- which(vapply(reply$results, function(x) !is.null(x$values$row), NA))
  results <- reply$results[found]
  texts <- vapply(results, function(x) slice_text(reply, x$values$row), "")
  rows <- jsonlite::parse_json(unclass(verbatim_list(texts)))
  hits[found] <- Map(function(result, row) {
    list(entry = result$entry, row = row)
  }, results, rows)
  hits
}

# Asks for this branch and those after it. Their inputs may not be final yet, so
# an answer is kept under its recipe, and serves only a branch that has it.
look_ahead <- function(run, context, key, index) {
  junction <- context$target$junction
  indices <- index:min(index + batch_size - 1L, length(junction$splits))
  context$asked[indices] <- TRUE
  settle_slices(run, context)
  slices <- tryCatch(
    describe_slices(run, context, indices),
    error = function(error) NULL
  )
  if (!is.null(slices) && is.null(slices$files)) {
    names <- junction$splits[indices]
    recipes <- recipe_text(context, key$hash, names, slices$text)
    context$recipes[indices] <- recipes
    hits <- context$hits[indices] <- look_up(run, recipes)
    if (run$active) add_first_lines(run, names, hits, context$basis)
  }
}

find_hit <- function(run, context, target, key) {
  index <- target$index
  if (inherits(target, "tar_branch") && !context$makes_files) {
    if (!isTRUE(context$asked[index])) look_ahead(run, context, key, index)
    hit <- if (identical(context$recipes[index], key$recipe)) {
      context$hits[[index]]
    }
    if (!is.null(hit)) {
      return(hit)
    }
  }
  # A teammate may have built it since the batch was asked for.
  look_up(run, key$recipe)[[1L]]
}

# Forgets the basis of each local result that someone has since refreshed, which
# outdates it. The lookup also tells the cache that the others are still in use.
notice_refreshed <- function(run, lines) {
  lines <- Filter(function(line) {
    row <- run$meta$get_row(line[["name"]])
    nzchar(line[["fingerprint"]]) && identical(row$repository, "local")
  }, lines)
  for (batch in split(lines, seq_along(lines) %/% batch_size)) {
    keys <- sprintf('{"fingerprint":"%s"}', pluck(batch, "fingerprint"))
    reply <- ask("lookup", keys = verbatim_list(keys), peek = !run$active)
    for (i in seq_along(batch)) {
      entry <- reply$results[[i]]$entry
      line <- batch[[i]]
      if (!is.null(entry) && stored_digests(entry) != line[["digests"]]) {
        line[["basis"]] <- "refreshed"
        assign(line[["name"]], line, run$ledger)
      }
    }
  }
}

# As the ledger has them: the value's, or the files' in order.
stored_digests <- function(entry) {
  value_digest(entry) %||% {
    count <- sum(startsWith(pluck(entry$outputs, "name"), "file"))
    paste(pluck(file_outputs(entry, seq_len(count)), "digest"), collapse = ",")
  }
}

# The columns are in the order of targets' metadata.
remote_row <- function(run, target, hit) {
  settings <- target$settings
  is_branch <- inherits(target, "tar_branch")
  list(
    name = target$name,
    type = if (is_branch) "branch" else "stem",
    data = hit$row$data,
    command = target$command$hash,
    depend = run$meta$get_depend(target$name),
    seed = target$seed,
    path = NA_character_,
    time = run$time,
    size = hit$row$size,
    bytes = hit$row$bytes,
    format = settings$format,
    repository = run$repository,
    iteration = settings$iteration,
    parent = if (is_branch) settings$name else NA_character_,
    children = unlist(hit$row$children) %||% NA_character_,
    seconds = hit$entry$seconds,
    warnings = hit$row$warnings %||% NA_character_,
    error = NA_character_
  )
}

value_digest <- function(entry) {
  for (output in entry$outputs) {
    if (output$name == "value") {
      return(output$digest)
    }
  }
}

# Each returns whether the target can now be skipped. `old` is its row so far.

take_files <- function(run, context, target, hit, old) {
  paths <- as.character(hit$row$path)
  earlier <- earlier_outputs(run, target$name, old)
  restored <- try_cache(run, is.null(obstacle_to(hit, earlier)) && {
    restore_files(hit)
    TRUE
  })
  if (!isTRUE(restored)) {
    return(FALSE)
  }
  row <- remote_row(run, target, hit)
  add_line(run, row, context$basis, hit$entry)
  insert_local_row(run, row, paths)
  TRUE
}

take_value <- function(run, context, target, hit, old) {
  row <- remote_row(run, target, hit)
  name <- row$name
  add_line(run, row, context$basis, hit$entry)
  if (!is.null(old) && !is_remote(run, old)) {
    path <- object_path(run, name)
    digest <- value_digest(hit$entry)
    is_here <- identical(old$data, row$data) &&
      identical(try_cache(run, digest_files(path)[[1L]]), digest)
    if (is_here) {
      insert_local_row(run, row, path)
      return(TRUE)
    }
    unlink(path, expand = FALSE)
  }
  if (!is_same_row(old, row)) {
    run$meta$database$buffer_row(row, fill_missing = FALSE)
  }
  # Whoever built it didn't branch over it, so targets has to slice it now.
  needs_slicing <- anyNA(row$children) && name %in% run$branched_over
  !needs_slicing || !length(fetch_remote(run, name))
}

is_same_row <- function(old, row) {
  columns <- c(
    "type", "data", "command", "depend", "seed", "format", "repository",
    "iteration", "children", "error"
  )
  text <- function(row) as.character(unlist(row[columns], use.names = FALSE))
  !is.null(old) && identical(text(old), text(row))
}

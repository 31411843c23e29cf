# Values that stay in the cache until they are needed.
#
# A target that is built here is stored as targets always does, so it outlives
# any outage or eviction. A hit gets a *remote* row instead, whose repository
# tells tar_read() to call us. Before a target runs, the values that it needs
# are fetched and their rows become local, so workers never meet the cache.

remote_repository <- function() {
  targets::tar_repository_cas(
    upload = function(key, path) NULL,
    download = function(key, path) hasrun::tar_hasrun_download(key, path),
    exists = function(key) TRUE,
    consistent = TRUE
  )
}

is_remote <- function(run, row) identical(row$repository, run$repository)

object_path <- function(run, name) file.path(run$store, "objects", name)

# Where tar_read() keeps what it fetched, until the next run adopts it.
copies_directory <- function(store) file.path(own_directory(store), "read")

fetch_values <- function(digests, paths) {
  items <- lapply(seq_along(paths), function(i) {
    list(output = list(kind = "file", digest = digests[i]), path = paths[i])
  })
  ask("restore", items = items)
}

# The ledger's digests by targets' hash, read once for a pattern's branches.
digests_by_data <- local({
  stamp <- digests <- NULL
  function(store) {
    path <- normalizePath(ledger_path(store), mustWork = FALSE)
    now <- list(path, file.size(path), file.mtime(path))
    if (!identical(stamp, now)) {
      lines <- Filter(function(x) nzchar(x[["digests"]]), read_ledger(store))
      digests <<- list2env(structure(
        as.list(pluck(lines, "digests")),
        names = pluck(lines, "data")
      ))
      stamp <<- now
    }
    digests
  }
})

tar_hasrun_download <- function(key, path) {
  load_internals()
  store <- inner$tar_runtime$store %||% targets::tar_config_get("store")
  copy <- file.path(copies_directory(store), key)
  if (!file.exists(copy)) {
    tryCatch(
      {
        digest <- digests_by_data(store)[[key]]
        if (is.null(digest)) fail("not_found", "this store has no record of it")
        fetch_values(digest, copy)
      },
      hasrun_error = function(error) {
        stop(
          "hasrun couldn't fetch this value: ", conditionMessage(error),
          ". Run tar_make() to get it back.",
          call. = FALSE
        )
      }
    )
  }
  file.symlink(normalizePath(copy), path)
  invisible()
}

# Records that the files at `paths` are those of `row`.
insert_local_row <- function(run, row, paths) {
  file <- inner$file_init(path = paths)
  inner$file_update_info(file)
  row[c("repository", "time", "size")] <- list("local", file$time, file$size)
  row$path <- list(if (row$format == "file") paths else NA_character_)
  run$meta$insert_row(row)
}

adopt_copies <- function(run) {
  directory <- copies_directory(run$store)
  copies <- list.files(directory)
  if (!length(copies)) {
    return()
  }
  dir.create(file.path(run$store, "objects"), showWarnings = FALSE)
  lines <- as.list(run$ledger, all.names = TRUE)
  for (name in names(lines)[pluck(lines, "data") %in% copies]) {
    row <- run$meta$get_row(name)
    if (!is_remote(run, row) || is.null(line_for(run, name, row))) next
    path <- object_path(run, name)
    if (file.copy(file.path(directory, row$data), path, overwrite = TRUE)) {
      insert_local_row(run, row, path)
    }
  }
  run$meta$database$flush_rows()
  unlink(file.path(directory, copies), expand = FALSE)
}

# Makes these targets' values local, and returns the names of those it couldn't.
fetch_remote <- function(run, names) {
  rows <- lapply(names, run$meta$get_row)
  digests <- vapply(rows, function(row) {
    line_for(run, row$name, row)[["digests"]] %||% ""
  }, "")
  paths <- object_path(run, names)
  unlink(paths, expand = FALSE)
  fetch <- function(chosen) {
    try_cache(run, fetch_values(digests[chosen], paths[chosen]))
  }
  wanted <- which(nzchar(digests))
  if (length(wanted) && is.null(fetch(wanted)) && length(wanted) > 1L) {
    for (i in wanted[!file.exists(paths[wanted])]) fetch(i)
  }
  arrived <- file.exists(paths)
  for (i in which(arrived)) insert_local_row(run, rows[[i]], paths[i])
  names[!arrived]
}

# The stems and branches whose stored values make up this dependency.
holders_of <- function(run, name) {
  if (!inner$pipeline_exists_target(run$pipeline, name)) {
    return(NULL)
  }
  target <- inner$pipeline_get_target(run$pipeline, name)
  if (inherits(target, "tar_pattern")) {
    inner$target_get_children(target)
  } else if (inherits(target, "tar_bud")) {
    target$settings$name
  } else {
    name
  }
}

fetch_inputs <- function(run, target) {
  names <- Filter(function(name) is.null(run$fetched[[name]]), target$deps)
  holders <- unique(unlist(lapply(names, holders_of, run = run)))
  remote <- Filter(function(x) is_remote(run, run$meta$get_row(x)), holders)
  for (name in remote) read_locally(run, name)
  if (length(remote)) {
    for (name in fetch_remote(run, remote)) rebuild(run, name)
  }
  for (name in names) assign(name, TRUE, run$fetched)
}

# With shortcut = TRUE, targets takes an upstream target's store from its row.
read_locally <- function(run, name) {
  target <- inner$pipeline_get_target(run$pipeline, name)
  if (inherits(target$store, "tar_repository_cas")) {
    target$store <- inner$settings_produce_store(target$settings)
    target$file$path <- object_path(run, name)
    inner$pipeline_set_target(run$pipeline, target)
  }
}

# The cache lost a value, or went down, after the target was skipped. The
# scheduler can't go back, so it is built here.
rebuild <- function(run, name) {
  row <- run$meta$get_row(name)
  if (!is_remote(run, row)) {
    return()
  }
  message("hasrun: building ", name, " after all, since it can't be fetched")
  target <- inner$pipeline_get_target(run$pipeline, name)
  fetch_inputs(run, target)
  if (target$settings$retrieval == "main") {
    inner$target_ensure_deps_main(target, run$pipeline)
  }
  inner$builder_update_subpipeline(target, run$pipeline)
  inner$target_run(target, run$scopes[[1L]], run$store)
  inner$builder_ensure_object(target, "main", on_worker = FALSE)
  target$value <- NULL
  is_same <- identical(target$file$hash, row$data)
  if (!is.null(target$metrics$error) || !is_same) {
    stop(
      "hasrun couldn't fetch ", name, ", and building it didn't give the ",
      "value that this run has relied on. Run tar_make() again.",
      call. = FALSE
    )
  }
  insert_local_row(run, row, object_path(run, name))
}

# One pass over a pipeline, and the choice between skipping and running.

# After the cache failed to answer, it is left alone for this long.
pause_seconds <- 30

new_run <- function(pipeline, meta) {
  run <- new.env(parent = emptyenv())
  run$pipeline <- pipeline
  run$meta <- meta
  run$store <- meta$store
  run$active <- startsWith(inner$tar_runtime$fun, "tar_make")
  run$repository <- remote_repository()
  run$time <- inner$file_time_now()
  run$scopes <- scopes_from(targets::tar_option_get("envir"))
  run$dotted <- dotted_globals(run$scopes)
  run$session <- session_fields()
  # One from an earlier pass would know other variables.
  stop_agent()
  run$credentials <- try_cache(run, credentials()) %||% character()
  run$left_out <- packages_left_out()
  run$branched_over <- unlist(eapply(pipeline$targets, function(target) {
    if (inherits(target, "tar_pattern")) target$settings$dimensions
  }))
  memories <- c(
    "contexts", "globals", "packages", "upstream", "jobs", "fetched", "settled",
    "untracked", "sliced"
  )
  for (name in memories) run[[name]] <- new.env(parent = emptyenv())
  run$readings <- read_commands(run)
  lines <- read_ledger(run$store)
  run$ledger <- list2env(lines, parent = emptyenv(), hash = TRUE)
  run$ledger_path <- ledger_path(run$store)
  if (run$active) {
    run$refresh <- names_to_refresh(pipeline)
    rewrite_ledger(run$store, lines)
    adopt_copies(run)
  }
  try_cache(run, notice_refreshed(run, lines))
  run
}

say_once <- function(run, text, topic = text) {
  if (!topic %in% run$said) message("hasrun: ", text)
  run$said <- c(setdiff(run$said, topic), topic)
}

is_outage <- function(error) {
  isTRUE(error$code %in% c("unavailable", "deadline_exceeded"))
}

warn_once <- function(run, error) {
  text <- paste("going on without the cache:", conditionMessage(error))
  say_once(run, text, if (is_outage(error)) "outage" else error$code %||% text)
}

# The value of `work`, or NULL if it fails: the cache never stops a pipeline.
try_cache <- function(run, work) {
  if (!is.null(run$paused_until) && Sys.time() < run$paused_until) {
    return(NULL)
  }
  tryCatch(work, error = function(error) {
    warn_once(run, error)
    if (is_outage(error)) run$paused_until <- Sys.time() + pause_seconds
    NULL
  })
}

# Whether what the store holds won't do. A remote row never does by itself,
# since its value may have been evicted.
is_outdated <- function(run, context, target, row) {
  if (is.null(row) || target$settings$name %in% run$refresh) {
    return(TRUE)
  }
  if (isTRUE(context$has_default_cue)) {
    basis <- line_for(run, target$name, row)[["basis"]] %||% context$basis
    if (is_remote(run, row) || basis != context$basis) {
      return(TRUE)
    }
  } else if (is_remote(run, row) && run$active) {
    # targets can apply other cues only to a value that it has.
    fetch_remote(run, target$name)
  }
  inner$target_should_run.tar_builder(target, run$meta)
}

# Has the target's `key` and `hit`, as far as there are any.
search_cache <- function(run, context, target, row) {
  if (!is.null(context$excluded)) {
    return(NULL)
  }
  tryCatch(
    {
      outputs <- if (context$makes_files) {
        names(earlier_outputs(run, target$name, row))
      }
      key <- key_of(run, context, target, outputs)
      is_wanted <- !context$name %in% run$refresh
      list(key = key, hit = if (is_wanted) find_hit(run, context, target, key))
    },
    error = function(error) {
      if (inherits(error, "hasrun_error")) warn_once(run, error)
      list(problem = conditionMessage(error))
    }
  )
}

should_run <- function(run, target) {
  name <- target$name
  # crew asks again about a target that had to wait for a worker.
  if (!is.null(run$settled[[name]])) {
    return(run$settled[[name]])
  }
  row <- run$meta$get_row(name)
  context <- context_of(run, target)
  if (!is_outdated(run, context, target, row)) {
    return(FALSE)
  }
  if (!run$active) {
    hit <- if (is_remote(run, row)) search_cache(run, context, target, row)$hit
    return(is.null(hit) || !identical(hit$row$data, row$data))
  }
  found <- search_cache(run, context, target, row)
  if (!is.null(found$hit)) {
    take <- if (context$makes_files) take_files else take_value
    if (take(run, context, target, found$hit, row)) {
      return(FALSE)
    }
  }
  fetch_inputs(run, target)
  started <- if (isTRUE(context$makes_files)) file_system_time(run)
  job <- list(context = context, key = found$key, started = started)
  assign(name, job, run$jobs)
  assign(name, TRUE, run$settled)
  TRUE
}

# Says what tar_make() would do and why, and changes nothing.

tar_hasrun_explain <- function(names = NULL,
                               script = targets::tar_config_get("script"),
                               store = targets::tar_config_get("store")) {
  load_internals()
  inner$callr_outer(
    targets_function = explain_pipeline,
    targets_arguments = list(names = names, store = store),
    callr_function = callr::r,
    callr_arguments = targets::tar_callr_args_default(callr::r, "silent"),
    envir = globalenv(), script = script, store = store, fun = "tar_outdated"
  )
}

# Follows tar_outdated(), with each hit's row put into the metadata in memory.
explain_pipeline <- function(pipeline, names, store) {
  load_internals()
  runtime <- inner$tar_runtime
  if (!isTRUE(runtime$hasrun_on)) {
    stop("the pipeline's script doesn't call hasrun::tar_hasrun()")
  }
  for (name in setdiff(names, base::names(pipeline$targets))) {
    stop("there is no target named ", name)
  }
  walk <- inner$outdated_init(
    pipeline = pipeline, meta = inner$meta_init(path_store = store),
    names = names, queue = "sequential", reporter = "silent"
  )
  walk$start()
  run <- runtime$hasrun <- new_run(pipeline, walk$meta)
  verdicts <- list()
  while (walk$scheduler$queue$should_dequeue()) {
    name <- walk$scheduler$queue$dequeue()
    target <- inner$pipeline_get_target(pipeline, name)
    verdict <- if (inherits(target, "tar_pattern")) {
      explain_pattern(run, walk, target)
    } else {
      explain_target(run, walk, target)
    }
    if (!is.null(verdict)) verdicts[[length(verdicts) + 1L]] <- c(name, verdict)
    suppressWarnings(walk$process_target(name, pipeline))
  }
  column <- function(number) vapply(verdicts, `[[`, "", number)
  data.frame(name = column(1L), outcome = column(2L), reason = column(3L))
}

waiting_for <- function(names) {
  c("unknown", paste("it depends on the result of", toString(names, 200L)))
}

# A pattern has no verdict but its branches', once those are known.
explain_pattern <- function(run, walk, target) {
  unsliced <- Filter(walk$is_childless, target$settings$dimensions)
  if (length(unsliced)) {
    return(waiting_for(unsliced))
  }
  if (!is.null(target$junction)) {
    data <- inner$pattern_produce_data_hash(target, run$pipeline, run$meta)
    run$meta$database$set_row(
      list(name = target$name, type = "pattern", data = data)
    )
  }
  NULL
}

explain_target <- function(run, walk, target) {
  holders <- unlist(lapply(target$deps, holders_of, run = run))
  pending <- Filter(walk$is_outdated, union(target$deps, holders))
  verdict <- if (length(pending)) waiting_for(pending) else foresee(run, target)
  assign(target$name, verdict[1L] %in% c("run", "unknown"), run$settled)
  verdict
}

foresee <- function(run, target) {
  inner$target_update_depend(target, run$pipeline, run$meta)
  row <- run$meta$get_row(target$name)
  context <- context_of(run, target)
  if (!is_outdated(run, context, target, row)) {
    return(c("current", "it is up to date in this store"))
  }
  found <- search_cache(run, context, target, row)
  if (is.null(found$key)) {
    reason <- context$excluded %||% found$problem
    return(c("run", paste("it isn't shared:", reason)))
  }
  if (is.null(found$hit)) {
    reason <- try_cache(run, explain_miss(run, context, target, found$key))
    return(c("run", reason %||% "the cache can't be reached"))
  }
  foresee_hit(run, context, target, found$hit, row)
}

foresee_hit <- function(run, context, target, hit, old) {
  row <- remote_row(run, target, hit)
  if (context$makes_files) {
    obstacle <- obstacle_to(hit, earlier_outputs(run, target$name, old))
    if (!is.null(obstacle)) {
      return(c("run", obstacle))
    }
    row$repository <- "local"
    row$path <- as.character(hit$row$path)
    run$foreseen[row$path] <- pluck(file_outputs(hit$entry, row$path), "digest")
  }
  run$meta$database$set_row(row)
  c("hit", sprintf("%s, in %.3g s", describe_entry(hit$entry), row$seconds))
}

describe_entry <- function(entry) {
  sprintf(
    "%s, built by %s@%s on %s", substr(entry$fingerprint, 1L, 12L), entry$user,
    entry$host, format(.POSIXct(entry$created), "%Y-%m-%d %H:%M")
  )
}

# Compares with this store's last result, or else the team's latest.
explain_miss <- function(run, context, target, key) {
  own <- run$ledger[[target$name]][["fingerprint"]]
  latest <- ask("get_refs", space = "hashes", names = I(latest_name(context)))
  fingerprints <- Filter(nzchar, c(own, latest$refs[[1L]]$fingerprint))
  keys <- lapply(fingerprints, function(text) list(fingerprint = text))
  reply <- ask("lookup", keys = keys, values = I("context"), peek = TRUE)
  earlier <- Find(function(x) !is.null(x$values$context), reply$results)
  if (is.null(earlier)) {
    return("the cache has no result of this target")
  }
  fields <- jsonlite::parse_json(slice_text(reply, earlier$values$context))
  changes <- describe_changes(unlist(fields), key$fields)
  if (!length(changes)) changes <- "only the branch's own inputs differ"
  paste0("since ", describe_entry(earlier$entry), ": ", toString(changes))
}

describe_changes <- function(old, new) {
  both <- intersect(names(old), names(new))
  c(
    sprintf("%s changed", both[old[both] != new[both]]),
    sprintf("%s is new", setdiff(names(new), both)),
    sprintf("%s is gone", setdiff(names(old), both))
  )
}

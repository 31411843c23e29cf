# The way into targets: methods for three of its internal generics.

inner <- new.env(parent = emptyenv())

internal_names <- c(
  "builder_ensure_object", "builder_update_subpipeline", "callr_outer",
  "file_init", "file_time_now", "file_update_info", "meta_init",
  "metrics_outcome", "outdated_init", "pattern_produce_data_hash",
  "pipeline_exists_target", "pipeline_get_target", "pipeline_set_target",
  "settings_produce_store", "tar_runtime", "target_conclude",
  "target_ensure_deps_main", "target_get_children", "target_get_packages",
  "target_run", "target_should_run", "target_should_run.tar_builder",
  "target_update_depend", "header_meta", "store_read_path", "value_init",
  "value_produce_slice"
)

row_columns <- c(
  "name", "type", "data", "command", "depend", "seed", "path", "time", "size",
  "bytes", "format", "repository", "iteration", "parent", "children", "seconds",
  "warnings", "error"
)

# targets empties its runtime after each pass, so the methods, which stay
# registered, do nothing for a pipeline that didn't call tar_hasrun().
hooks <- list(
  target_update_depend = function(target, pipeline, meta) {
    runtime <- inner$tar_runtime
    if (isTRUE(runtime$hasrun_on) && !identical(runtime$hasrun$meta, meta)) {
      runtime$hasrun <- new_run(pipeline, meta)
    }
    NextMethod()
  },
  target_should_run = function(target, meta) {
    run <- inner$tar_runtime$hasrun
    if (is.null(run)) NextMethod() else should_run(run, target)
  },
  target_conclude = function(target, pipeline, scheduler, meta) {
    NextMethod()
    run <- inner$tar_runtime$hasrun
    if (!is.null(run)) conclude(run, target)
  }
)

hooked_classes <- c("tar_stem", "tar_branch")

load_internals <- function() {
  if (length(inner)) {
    return()
  }
  namespace <- asNamespace("targets")
  methods <- outer(names(hooks), hooked_classes, paste, sep = ".")
  differences <- c(
    setdiff(internal_names, names(namespace)),
    intersect(methods, names(namespace))
  )
  if (!length(differences)) {
    same_columns <- identical(namespace$header_meta(), row_columns)
    if (!same_columns) differences <- "the metadata's columns"
  }
  if (length(differences)) {
    stop(
      "hasrun can't work with targets ", getNamespaceVersion("targets"),
      ", which differs from 1.12 in ", toString(differences),
      ". Install targets 1.12 or a newer hasrun, or remove tar_hasrun().",
      call. = FALSE
    )
  }
  list2env(mget(internal_names, namespace), inner)
}

tar_hasrun <- function() {
  load_internals()
  for (generic in names(hooks)) {
    for (class in hooked_classes) {
      registerS3method(generic, class, hooks[[generic]], asNamespace("targets"))
    }
  }
  runtime <- inner$tar_runtime
  runtime$hasrun_on <- !is.null(runtime$fun)
  invisible()
}

# The pipeline runs in another process, which inherits the environment.
tar_hasrun_refresh <- function(names, ...) {
  if (!is.character(names) || !length(names) || anyNA(names)) {
    stop("give the names of the targets to refresh, as text", call. = FALSE)
  }
  Sys.setenv(HASRUN_TARGETS_REFRESH = paste(names, collapse = " "))
  on.exit(Sys.unsetenv("HASRUN_TARGETS_REFRESH"))
  targets::tar_make(...)
}

names_to_refresh <- function(pipeline) {
  names <- strsplit(Sys.getenv("HASRUN_TARGETS_REFRESH"), " ")[[1L]]
  for (name in names) {
    if (!inner$pipeline_exists_target(pipeline, name)) {
      stop("there is no target named ", name, " to refresh", call. = FALSE)
    }
  }
  names
}

# What determines a target's result.
#
# A *context* is all that a stem, or every branch of a pattern, depends on. Its
# fields are a character vector, named as explanations print them. A recipe
# holds their hash, the target's name and a branch's own inputs.

# Why the settings rule out sharing, or NULL.
excluded_by_settings <- function(target) {
  settings <- target$settings
  if (target$cue$mode != "thorough") {
    sprintf("its cue's mode is \"%s\"", target$cue$mode)
  } else if (settings$format %in% c("url", "auto")) {
    sprintf("its format is \"%s\"", settings$format)
  } else if (settings$repository != "local") {
    "its repository isn't \"local\""
  } else if (settings$storage == "none") {
    "its storage is \"none\""
  } else if (anyNA(target$seed)) {
    "it has no seed"
  }
}

excluded_by_code <- function(run, reading) {
  stateful <- c("tar_cancel", "tar_path_target", "tar_read", "tar_load")
  stateful <- intersect(c(stateful, paste0(stateful, "_raw")), reading$calls)
  secrets <- c(
    intersect(names(run$credentials), reading$variables),
    names(run$credentials)[run$credentials %in% reading$strings]
  )
  c(
    reading$problems,
    sprintf("it uses the credential %s", secrets),
    sprintf("it calls %s(), which depends on the store", stateful)
  )
}

# Has either `excluded`, a reason, or the means to make recipes.
context_of <- function(run, target) {
  name <- target$settings$name
  remember(run$contexts, name, tryCatch(
    new_context(run, inner$pipeline_get_target(run$pipeline, name)),
    error = function(error) {
      if (inherits(error, "hasrun_error")) warn_once(run, error)
      list(excluded = conditionMessage(error))
    }
  ))
}

new_context <- function(run, target) {
  settings <- target$settings
  if (!is.null(reason <- excluded_by_settings(target))) stop(reason)
  reading <- run$readings[[settings$name]]
  if (length(reasons <- excluded_by_code(run, reading))) stop(reasons[1L])
  whole <- setdiff(reading$upstream, settings$dimensions)
  inputs <- Map(function(name) describe_upstream(run, name), whole)
  files <- unique(as.character(unlist(lapply(inputs, `[[`, "files"))))
  packages <- c(inner$target_get_packages(target), reading$packages)
  digests <- digest_files(files, run$foreseen)
  strict <- c(
    reading$fields,
    package_fields(run, packages, target$command$library),
    labelled("the file '%s'", digests)
  )
  variables <- vapply(as.character(reading$variables), function(name) {
    hash(list(Sys.getenv(name, NA)))
  }, "")
  cue <- as.list(target$cue)
  list2env(list(
    name = settings$name,
    target = target,
    makes_files = settings$format == "file",
    files = digests,
    strings = as.character(reading$strings),
    calls = reading$calls,
    # The part that is checked even when targets finds nothing to do.
    basis = substr(hash_fields(strict), 1L, 32L),
    has_default_cue = all(unlist(cue[names(cue) != "mode"])),
    fields = c(
      strict, run$session,
      labelled("the target '%s'", vapply(inputs, `[[`, "", "id")),
      labelled("the variable %s", variables),
      "the seed" = paste(target$seed, targets::tar_option_get("seed")),
      "the format" = settings$format,
      "the iteration" = settings$iteration,
      "the pattern" = paste(settings$dimensions, collapse = " ")
    )
  ), parent = emptyenv())
}

labelled <- function(template, values) {
  structure(unname(values), names = sprintf(template, names(values)))
}

hash_fields <- function(fields) {
  fields <- fields[order(names(fields), method = "radix")]
  texts <- enc2utf8(c(names(fields), fields))
  hash(paste0(nchar(texts, "bytes"), ":", texts, collapse = ""))
}

# The `id` of an upstream target's value, and the `files` that it stands for.
describe_upstream <- function(run, name) {
  remember(run$upstream, name, {
    target <- inner$pipeline_get_target(run$pipeline, name)
    if (inherits(target, "tar_pattern")) {
      rows <- lapply(inner$target_get_children(target), run$meta$get_row)
      describe_rows(rows, target$settings$iteration)
    } else {
      describe_rows(list(run$meta$get_row(name)))
    }
  })
}

describe_rows <- function(rows, iteration = NULL) {
  texts <- vapply(rows, function(row) {
    if (is.null(row) || !is.na(row$error)) stop("an upstream target failed")
    # The value of these is their path, which targets' hash leaves out.
    path <- if (row$format %in% c("file", "url")) paths_of(row)
    paste(c(row$name, row$data, row$format, path), collapse = "|")
  }, "")
  is_file <- function(row) row$format == "file" && row$repository == "local"
  list(
    id = hash(paste(c(iteration, texts), collapse = "\n")),
    files = unlist(lapply(Filter(is_file, rows), paths_of))
  )
}

paths_of <- function(row) {
  paths <- as.character(unlist(row$path))
  paths[!is.na(paths)]
}

# For the branches at `indices`: a text each that identifies their own inputs,
# and the files among those.
describe_slices <- function(run, context, indices) {
  if (!is.null(context$slices)) {
    return(list(text = context$slices[indices]))
  }
  pattern <- context$target
  slices <- list(text = character(length(indices)))
  for (dimension in pattern$settings$dimensions) {
    names <- pattern$junction$deps[[dimension]][indices]
    source <- inner$pipeline_get_target(run$pipeline, dimension)
    if (inherits(source, "tar_pattern")) {
      inputs <- lapply(names, function(name) {
        describe_rows(list(run$meta$get_row(name)))
      })
      names <- pluck(inputs, "id")
      slices$files <- c(slices$files, unlist(lapply(inputs, `[[`, "files")))
    } else if (source$settings$iteration == "group") {
      # A slice's name is a hash of its value, but not of its column tar_group.
      names <- paste0(names, "#", match(names, source$junction$splits))
    }
    slices$text <- paste(slices$text, names)
  }
  slices
}

# A stem's slices are final when branching starts, so they are described once.
settle_slices <- function(run, context) {
  pattern <- context$target
  is_stem <- vapply(pattern$settings$dimensions, function(name) {
    inherits(inner$pipeline_get_target(run$pipeline, name), "tar_stem")
  }, NA)
  if (all(is_stem)) {
    indices <- seq_along(pattern$junction$splits)
    context$slices <- describe_slices(run, context, indices)$text
  }
}

# As JSON. Targets' names are syntactic, so nothing here needs escaping.
recipe_text <- function(context, fields_hash, names, slices) {
  template <- paste0(
    '[["function","","targets %s"],["parameter","target","%s"],',
    '["parameter","context","%s"],["parameter","slices","%s"]]'
  )
  sprintf(template, context$name, names, fields_hash, slices)
}

# A *key* is a recipe, with the `fields` and the digests of `files` behind it.
# `outputs` are paths that the target writes, and so no inputs.
key_of <- function(run, context, target, outputs = NULL) {
  slices <- list(text = "")
  if (inherits(target, "tar_branch")) {
    slices <- describe_slices(run, context, target$index)
  }
  if (!context$makes_files && is.null(slices$files)) {
    key <- context$common <- context$common %||% common_key(run, context)
  } else {
    key <- common_key(run, context, slices$files, outputs)
  }
  key$recipe <- recipe_text(context, key$hash, target$name, slices$text)
  key
}

common_key <- function(run, context, files = NULL, outputs = NULL) {
  mentioned <- mentioned_paths(run, context)
  mentioned <- mentioned[!lies_in(mentioned, outputs)]
  own <- setdiff(c(files, mentioned), names(context$files))
  digests <- digest_files(own, run$foreseen)
  fields <- c(context$fields, labelled("the file '%s'", digests))
  list(
    fields = fields, hash = hash_fields(fields),
    files = c(context$files, digests),
    declared = c(names(context$files), files)
  )
}

# Notices a target that is handed a file's path as plain text. It probably reads
# the file, whose content is then in no recipe.

# A larger value is data, and would take long to read again.
most_searched_bytes <- 2^20

texts_in <- function(value) {
  if (is.character(value) || is.factor(value)) {
    unique(as.character(value))
  } else if (is.list(value)) {
    unlist(lapply(unclass(value), texts_in), use.names = FALSE)
  }
}

# Among many texts, one may be a directory's name by chance.
paths_in <- function(value) {
  texts <- unique(as.character(texts_in(value)))
  texts <- texts[!is.na(texts) & nchar(texts, "bytes") < 4096L]
  paths <- texts[suppressWarnings(file.exists(texts))]
  is_meant <- is_inside(paths) & (length(texts) == 1L | grepl("/", paths))
  paths[!dir.exists(paths) | is_meant]
}

read_small_value <- function(run, target) {
  path <- object_path(run, target$name)
  is_readable <- target$settings$format %in% c("rds", "qs") &&
    isTRUE(file.size(path) <= most_searched_bytes)
  if (is_readable) inner$store_read_path(target$store, path)
}

paths_from <- function(run, name) {
  target <- inner$pipeline_get_target(run$pipeline, name)
  if (inherits(target, "tar_bud")) {
    stem <- inner$pipeline_get_target(run$pipeline, target$settings$name)
    value <- remember(run$sliced, stem$name, inner$value_init(
      read_small_value(run, stem), stem$settings$iteration
    ))
    if (!is.null(value$object)) {
      paths_in(inner$value_produce_slice(value, target$index))
    }
  } else if (inherits(target, "tar_pattern")) {
    remember(run$untracked, name, as.character(unlist(
      lapply(inner$target_get_children(target), paths_from, run = run)
    )))
  } else {
    remember(run$untracked, name, paths_in(read_small_value(run, target)))
  }
}

# A reason not to share the target, or NULL. `known` paths are accounted for.
describe_untracked <- function(run, target, known) {
  is_target <- function(name) inner$pipeline_exists_target(run$pipeline, name)
  paths <- unlist(lapply(Filter(is_target, target$deps), paths_from, run = run))
  paths <- as.character(paths[!lies_in(paths, known)])
  # A file target's directories are mostly where it writes.
  if (target$settings$format == "file") paths <- paths[!dir.exists(paths)]
  if (length(paths)) {
    sprintf(
      "it is given the path '%s', which needs format = \"file\"",
      encodeString(paths[1L])
    )
  }
}

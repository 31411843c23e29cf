# What surrounds a target's command: globals, packages and R's own settings.

# They run a pipeline, and have no say in its values.
schedulers <- c("targets", "hasrun", "crew", "crew.cluster", "crew.aws.batch")

remember <- function(memory, key, value) {
  if (is.null(memory[[key]])) memory[[key]] <- value
  memory[[key]]
}

scopes_from <- function(home) {
  if (identical(home, emptyenv())) {
    return(list(home))
  }
  c(list(home), scopes_from(parent.env(home)))
}

# The dotted names among the user's globals, some of which are S3 methods.
dotted_globals <- function(scopes) {
  own <- Filter(function(home) is.null(package_of(home)), scopes)
  names <- as.character(unlist(lapply(own, names)))
  grep(".[.].", names, value = TRUE)
}

note_methods <- function(run, reading) {
  generics <- paste0(c(reading$calls, sub("^\\d+ ", "", reading$globals)), ".")
  for (name in run$dotted) {
    if (any(startsWith(name, generics))) {
      resolve(name, "function", run$scopes[[1L]], reading)
    }
  }
}

# `global` is the number of a scope, a space and a name.
read_global <- function(run, global) {
  remember(run$globals, global, {
    name <- sub("^\\d+ ", "", global)
    home <- run$scopes[[as.integer(sub(" .*", "", global))]]
    reading <- new_reading(run$scopes)
    reading$hash <- hash(canonical(home[[name]], reading))
    reading$name <- name
    note_methods(run, reading)
    reading
  })
}

# All that the command reaches, with `fields` for the command and each global.
read_command <- function(run, target) {
  is_target <- function(name) inner$pipeline_exists_target(run$pipeline, name)
  reading <- new_reading(run$scopes)
  upstream <- reading$upstream <- Filter(is_target, target$deps)
  home <- run$scopes[[1L]]
  code <- read_code(target$command$expr, home, reading, upstream)
  for (name in setdiff(target$deps, upstream)) {
    resolve(name, "any", home, reading)
  }
  note_methods(run, reading)
  reading$fields <- c("the command" = hash(list(code, target$command$hash)))
  done <- 0L
  while (done < length(reading$globals)) {
    done <- done + 1L
    global <- read_global(run, reading$globals[done])
    label <- sprintf("the global '%s'", global$name)
    reading$fields <- c(reading$fields, structure(global$hash, names = label))
    for (what in c(
      "globals", "strings", "packages", "variables", "calls", "problems"
    )) {
      note(reading, what, global[[what]])
    }
  }
  reading
}

# Read before anything runs: a target may attach packages or change globals, and
# a recipe must not depend on whether it was skipped.
read_commands <- function(run) {
  is_declared <- function(x) inherits(x, c("tar_stem", "tar_pattern"))
  declared <- as.list(run$pipeline$targets, all.names = TRUE)
  readings <- lapply(Filter(is_declared, declared), function(target) {
    tryCatch(read_command(run, target), error = function(error) {
      list(problems = paste("its code can't be read:", conditionMessage(error)))
    })
  })
  list2env(readings, parent = emptyenv())
}

read_package <- function(name, library) {
  path <- c(
    find.package(name, library, quiet = TRUE), find.package(name, quiet = TRUE)
  )[1L]
  if (is.na(path)) {
    return(list(version = "absent"))
  }
  about <- as.list(read.dcf(file.path(path, "DESCRIPTION"))[1L, ])
  version <- about[["Version"]]
  if (isNamespaceLoaded(name)) version <- unname(getNamespaceVersion(name))
  is_released <- any(c("Repository", "Priority", "biocViews") %in% names(about))
  if (!is_released || name %in% targets::tar_option_get("imports")) {
    # Its author may edit it without raising the version.
    parts <- file.path(path, c("R", "libs", "src", "data"))
    content <- about[["RemoteSha"]] %||% ""
    if (!grepl("^[0-9a-f]{40}$", content)) {
      content <- hash(list(unname(digest_files(parts[file.exists(parts)]))))
    }
    version <- paste0(version, "+", content)
  }
  needs <- unlist(strsplit(c(about[["Depends"]], about[["Imports"]], ""), ","))
  list(version = version, needs = trimws(sub("[(].*", "", needs)))
}

# The versions of these packages, and of all that they need.
package_fields <- function(run, names, library) {
  names <- grep("^[[:alpha:]][[:alnum:].]+$", names, value = TRUE)
  names <- setdiff(names, run$left_out)
  versions <- character()
  while (length(versions) < length(names)) {
    name <- names[length(versions) + 1L]
    key <- paste(c(name, library), collapse = " ")
    package <- remember(run$packages, key, read_package(name, library))
    versions[sprintf("the package '%s'", name)] <- package$version
    names <- union(names, setdiff(package$needs, run$left_out))
  }
  c(versions, "R" = paste(getRversion(), R.version$arch))
}

# R's own packages have its version.
packages_left_out <- function() {
  c(
    schedulers, "", "R", "base", "compiler", "datasets", "graphics",
    "grDevices", "grid", "methods", "parallel", "splines", "stats", "stats4",
    "tcltk", "tools", "utils"
  )
}

session_fields <- function() {
  locale <- vapply(c("LC_COLLATE", "LC_CTYPE", "LC_TIME"), Sys.getlocale, "")
  seasons <- .POSIXct(c(1736942400, 1752580800))
  chosen <- c("contrasts", "digits", "na.action", "OutDec", "scipen")
  values <- vapply(chosen, function(name) deparse1(getOption(name)), "")
  c(
    structure(values, names = sprintf("the option '%s'", chosen)),
    "the locale" = paste(locale, collapse = " "),
    "the time zone" = paste(format(seasons, "%Z%z"), collapse = " "),
    "targets" = format(package_version(getNamespaceVersion("targets"))[1L, 1:2])
  )
}

# The values of the variables that hold one, by name.
credentials <- function() {
  names <- as.character(ask("hello")$credentials)
  vapply(names, Sys.getenv, "")
}

# Reads R code and values: what they are, and what they refer to.
#
# targets' own hashes serve one store, and confuse what a shared cache must tell
# apart: c("a", "b") and "a b", or two closures from one factory.

# Gathers what is met on the way. A name that is bound in one of `scopes`, the
# pipeline's environment and those above, is noted. Any other is followed.
new_reading <- function(scopes) {
  reading <- new.env(parent = emptyenv())
  reading$scopes <- scopes
  reading
}

note <- function(reading, what, items) {
  reading[[what]] <- union(reading[[what]], items)
}

# Returns plain data that is equal for equal values, in any process.
canonical <- function(value, reading) {
  content <- switch(typeof(value),
    closure = canonical_function(value, reading),
    environment = canonical_environment(value, reading),
    language = ,
    expression = ,
    pairlist = ,
    list = lapply(as.list(unclass(value)), canonical, reading),
    symbol = as.character(value),
    builtin = ,
    special = deparse(value),
    externalptr = ,
    weakref = note(reading, "problems", "it uses a pointer to outside of R"),
    S4 = NULL,
    canonical_vector(value, reading)
  )
  extras <- attributes(value)
  volatile <- c("srcref", "srcfile", "wholeSrcref", ".internal.selfref")
  extras <- extras[!names(extras) %in% volatile]
  if (inherits(value, "srcref")) {
    return(canonical(NULL, reading))
  }
  if (inherits(value, "formula")) {
    content <- list(content, read_code(value, environment(value), reading))
  }
  list(typeof(value), content, lapply(extras, canonical, reading))
}

canonical_vector <- function(value, reading) {
  attributes(value) <- NULL
  # Beyond this much, text is data rather than the names of files.
  if (is.character(value) && length(value) + length(reading$strings) <= 5000L) {
    note(reading, "strings", value)
  }
  if (length(value) > 1L) hash(list(value)) else value
}

canonical_function <- function(value, reading) {
  home <- environment(value)
  code <- call("function", formals(value), body(value))
  if (isNamespace(home)) {
    note(reading, "packages", unname(getNamespaceName(home)))
    return(c(environmentName(home), deparse(code)))
  }
  read_code(code, home, reading)
}

canonical_environment <- function(value, reading) {
  if (isNamespace(value) || position_of(value, reading$scopes) > 0L) {
    return(if (isNamespace(value)) environmentName(value) else "global")
  }
  names <- sort(names(value), method = "radix")
  lapply(names, function(name) list(name, follow(name, value, reading)))
}

position_of <- function(item, items) {
  Position(function(other) identical(other, item), items, nomatch = 0L)
}

# A binding that was met before stands as its number, which ends any cycle.
follow <- function(name, home, reading) {
  binding <- list(name, home)
  earlier <- position_of(binding, reading$followed)
  if (earlier > 0L) {
    return(earlier)
  }
  reading$followed <- c(reading$followed, list(binding))
  if (name == "...") {
    return(canonical(eval(quote(list(...)), home), reading))
  }
  if (eval(as.call(list(missing, as.name(name))), home)) {
    # An argument that was left out has its default, or no value at all.
    return(canonical(tryCatch(home[[name]], error = function(e) NULL), reading))
  }
  canonical(home[[name]], reading)
}

# The code itself, and the values that it captured from `home`.
read_code <- function(code, home, reading, bound = character()) {
  uses <- new.env(parent = emptyenv())
  scan_code(code, bound, uses)
  for (what in c("strings", "packages", "variables", "calls")) {
    note(reading, what, uses[[what]])
  }
  # do.call() and its like take a function's name as text.
  calls <- union(uses$calls, Filter(is_name, uses$strings))
  list(
    canonical(strip_code(code), new_reading(reading$scopes)),
    lapply(uses$inlined, canonical, reading),
    lapply(uses$names, resolve, "any", home, reading),
    lapply(calls, resolve, "function", home, reading)
  )
}

strip_code <- function(code) {
  attributes(code) <- NULL
  code
}

is_name <- function(text) {
  !is.na(text) && nzchar(text) && nchar(text, "bytes") < 256L && validUTF8(text)
}

resolve <- function(name, mode, home, reading) {
  while (is.environment(home) && !identical(home, emptyenv())) {
    if (exists(name, home, inherits = FALSE)) {
      package <- package_of(home)
      scope <- position_of(home, reading$scopes)
      if (is.null(package) && scope == 0L) {
        return(list(name, follow(name, home, reading)))
      }
      if (exists(name, home, mode = mode, inherits = FALSE)) {
        note(reading, "packages", package)
        if (is.null(package)) note(reading, "globals", paste(scope, name))
        break
      }
    }
    home <- parent.env(home)
  }
  NULL
}

package_of <- function(home) {
  name <- environmentName(home)
  if (isNamespace(home) || identical(home, baseenv())) {
    name
  } else if (grepl("^(package|imports):", name)) {
    sub("^[a-z]+:", "", name)
  }
}

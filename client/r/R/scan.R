# Finds the names, packages, variables and text that code uses.

# Notes them in `uses`, and returns the names that are surely local afterwards.
# In `n <- n + 1` the name is read first, so it may be a global's.
scan_code <- function(code, bound, uses) {
  if (is.call(code)) {
    return(scan_call(code, bound, uses))
  }
  if (is.symbol(code)) {
    name <- sub("^[.][.][0-9]+$", "...", as.character(code))
    if (nzchar(name) && !name %in% bound) note(uses, "names", name)
  } else if (is.character(code)) {
    note(uses, "strings", as.vector(code))
  } else if (is.expression(code) || is.pairlist(code)) {
    scan_each(code, bound, uses)
  } else if (!is.atomic(code)) {
    uses$inlined <- c(uses$inlined, list(code))
  }
  bound
}

scan_each <- function(parts, bound, uses) {
  lapply(as.list(parts), scan_code, bound, uses)
  bound
}

scan_call <- function(code, bound, uses) {
  parts <- as.list(unclass(code))[-1L]
  verb <- verb_of(code)
  if (is.symbol(code[[1L]])) {
    note(uses, "calls", verb)
  } else {
    scan_code(code[[1L]], bound, uses)
  }
  if (!length(parts)) {
    return(bound)
  }
  switch(verb,
    "{" = for (i in seq_along(parts)) {
      bound <- scan_code(parts[[i]], bound, uses)
    },
    "=" = ,
    "<-" = bound <- scan_assignment(parts, bound, uses),
    "function" = scan_each(parts[1:2], c(bound, names(parts[[1L]])), uses),
    "for" = {
      scan_code(parts[[2L]], bound, uses)
      scan_code(parts[[3L]], c(bound, as.character(parts[[1L]])), uses)
    },
    "$" = ,
    "@" = scan_code(parts[[1L]], bound, uses),
    "::" = ,
    ":::" = {
      note(uses, "packages", as.character(parts[[1L]]))
      note(uses, "calls", as.character(parts[[2L]]))
    },
    scan_arguments(verb, parts, bound, uses)
  )
  bound
}

# The name of the function that is called, without its package.
verb_of <- function(code) {
  verb <- code[[1L]]
  if (is.call(verb) && identical(verb[[1L]], quote(`::`))) verb <- verb[[3L]]
  if (is.symbol(verb)) as.character(verb) else "(unnamed)"
}

scan_assignment <- function(parts, bound, uses) {
  scan_each(parts[-1L], bound, uses)
  place <- parts[[1L]]
  if (!is.call(place)) {
    return(c(bound, as.character(place)))
  }
  scan_code(place, bound, uses)
  while (is.call(place) && length(place) > 1L) {
    note(uses, "calls", paste0(verb_of(place), "<-"))
    place <- place[[2L]]
  }
  bound
}

scan_arguments <- function(verb, parts, bound, uses) {
  is_text <- vapply(parts, function(part) is.character(part), NA)
  if (verb %in% c("file.path", "here") && all(is_text)) {
    return(note(uses, "strings", paste(unlist(parts), collapse = "/")))
  }
  if (verb %in% c("library", "require", "requireNamespace", "loadNamespace")) {
    note(uses, "packages", as.character(parts[1L]))
  } else if (is_text[1L] && verb == "Sys.getenv") {
    note(uses, "variables", parts[[1L]])
  } else if (is_text[1L] && verb %in% c("get", "get0")) {
    note(uses, "names", Filter(is_name, parts[[1L]]))
  }
  scan_each(parts, bound, uses)
}

\name{tar_hasrun}
\alias{tar_hasrun}
\alias{tar_hasrun_explain}
\alias{tar_hasrun_refresh}
\title{Share a Pipeline's Results Through hasrun}
\description{
  Call \code{tar_hasrun()} in \file{_targets.R}. \code{tar_make()} then skips
  each target that anyone who shares your cache has built from the same code
  and inputs, and stores those that it builds.

  \code{tar_hasrun_explain()} says what \code{tar_make()} would do and why.

  \code{tar_hasrun_refresh()} runs the pipeline, builds the named targets even
  if they are stored, and replaces their results for everyone.
}
\usage{
tar_hasrun()

tar_hasrun_explain(names = NULL,
                   script = targets::tar_config_get("script"),
                   store = targets::tar_config_get("store"))

tar_hasrun_refresh(names, ...)
}
\arguments{
  \item{names}{Names of targets, as a character vector. A pattern stands for
    all of its branches. An explanation also covers what is upstream of them,
    and by default the whole pipeline.}
  \item{script, store}{As for \code{\link[targets]{tar_make}}.}
  \item{...}{Passed to \code{\link[targets]{tar_make}}.}
}
\value{
  \code{tar_hasrun_explain()} returns a data frame of \code{name},
  \code{outcome} and \code{reason}. The outcome is \code{"current"},
  \code{"hit"}, \code{"run"}, or \code{"unknown"} until something upstream has
  run. The others return \code{NULL}, invisibly.
}
\examples{
# In _targets.R:
hasrun::tar_hasrun()
list(targets::tar_target(draws, rnorm(100)))
}

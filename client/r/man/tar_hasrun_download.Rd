\name{tar_hasrun_download}
\alias{tar_hasrun_download}
\title{Fetch a Value for tar_read}
\description{
  The metadata of a target that was a hit names this function, so that
  \code{\link[targets]{tar_read}} can fetch its value in any session.
}
\usage{
tar_hasrun_download(key, path)
}
\arguments{
  \item{key}{The value's hash in the metadata.}
  \item{path}{Where targets will read it.}
}
\value{\code{NULL}, invisibly.}
\keyword{internal}

# The conversation with `hasrun agent`, one request at a time.

agent <- new.env(parent = emptyenv())

fail <- function(code, ...) {
  stop(errorCondition(paste0(...), code = code, class = "hasrun_error"))
}

# An agent serves the process, directory and settings that it started with.
agent_setting <- function() {
  variables <- c("HASRUN_SERVER", "HASRUN_TOKEN", "HASRUN_NAMESPACE")
  c(Sys.getpid(), getwd(), Sys.getenv(variables))
}

# A target may call closeAllConnections(), after which R reuses the numbers.
is_still_open <- function(connection) {
  number <- as.integer(connection)
  length(number) == 1L && number %in% getAllConnections() &&
    identical(
      attr(getConnection(number), "conn_id"), attr(connection, "conn_id")
    )
}

stop_agent <- function() {
  if (identical(agent$pid, Sys.getpid())) {
    for (connection in list(agent$replies, agent$requests)) {
      if (is_still_open(connection)) try(close(connection), silent = TRUE)
    }
  }
  agent$setting <- agent$replies <- agent$requests <- NULL
}

# R's pipes go one way, so the replies come through a FIFO.
start_agent <- function() {
  stop_agent()
  program <- Sys.which("hasrun")
  if (!nzchar(program)) fail("unavailable", "the program hasrun isn't on PATH")
  path <- tempfile("hasrun", tempdir(check = TRUE))
  close(fifo(path, "w+"))
  on.exit(unlink(path))
  command <- paste("exec", shQuote(program), "agent >", shQuote(path))
  agent$pid <- Sys.getpid()
  agent$requests <- pipe(command, "wb")
  agent$replies <- file(path, "rb", raw = TRUE)
  agent$setting <- agent_setting()
}

read_exactly <- function(count) {
  bytes <- readBin(agent$replies, "raw", count)
  if (length(bytes) < count) stop("it ended early")
  bytes
}

exchange <- function(header) {
  answered <- FALSE
  # After an interrupt, the next reply would be this request's.
  on.exit(if (!answered) stop_agent())
  sizes <- writeBin(c(length(header), 0L), raw(), endian = "big")
  writeBin(c(sizes, header), agent$requests)
  flush(agent$requests)
  sizes <- readBin(read_exactly(8L), "integer", 2L, endian = "big")
  reply <- jsonlite::parse_json(as_text(read_exactly(sizes[1L])))
  reply$data <- read_exactly(sizes[2L])
  answered <- TRUE
  reply
}

# Returns the reply, with the frame's bytes as `data`, or signals hasrun_error.
ask <- function(op, ...) {
  is_running <- identical(agent$setting, agent_setting()) &&
    is_still_open(agent$requests) && is_still_open(agent$replies)
  if (!is_running) start_agent()
  header <- charToRaw(to_json(list(id = 1L, op = op, ...)))
  reply <- tryCatch(exchange(header), error = function(error) {
    fail("unavailable", "hasrun agent failed: ", conditionMessage(error))
  })
  if (!is.null(reply$error)) fail(reply$error$code, reply$error$message)
  reply
}

to_json <- function(value) {
  json <- jsonlite::toJSON(
    value,
    auto_unbox = TRUE, json_verbatim = TRUE, digits = NA, null = "null"
  )
  enc2utf8(as.character(json))
}

verbatim <- function(json) structure(json, class = "json")

verbatim_list <- function(items) {
  verbatim(paste0("[", paste(items, collapse = ","), "]"))
}

as_text <- function(bytes) {
  text <- rawToChar(bytes)
  Encoding(text) <- "UTF-8"
  text
}

slice_text <- function(reply, slice) {
  as_text(reply$data[slice$at + seq_len(slice$size)])
}

pluck <- function(items, key) vapply(items, `[[`, "", key, USE.NAMES = FALSE)

hash <- function(value) secretbase::sha256(value)

`%||%` <- function(value, otherwise) if (is.null(value)) otherwise else value

#ifndef HASRUN_CLIENT_SRC_STEP_STREAMS_H_
#define HASRUN_CLIENT_SRC_STEP_STREAMS_H_

#include <string>

#include "client/src/staging/spool.h"

namespace hasrun {

// What a step wrote to its standard output and error.
struct Streams {
  explicit Streams(const std::string& spool_directory)
      : output(spool_directory), error(spool_directory) {}

  Spool output;
  Spool error;
};

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_STEP_STREAMS_H_

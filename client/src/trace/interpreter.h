#ifndef HASRUN_CLIENT_SRC_TRACE_INTERPRETER_H_
#define HASRUN_CLIENT_SRC_TRACE_INTERPRETER_H_

#include <string>

namespace hasrun {

// What the kernel opens by itself to run this file: a script's #! program, or a
// binary's loader. "" if there is none.
std::string InterpreterOf(const std::string& path);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_TRACE_INTERPRETER_H_

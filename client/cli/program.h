#ifndef HASRUN_CLIENT_CLI_PROGRAM_H_
#define HASRUN_CLIENT_CLI_PROGRAM_H_

namespace hasrun::cli {

// All of `hasrun`.
[[noreturn]] void RunProgram(int argc, char** argv);

}  // namespace hasrun::cli

#endif  // HASRUN_CLIENT_CLI_PROGRAM_H_

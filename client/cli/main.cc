#include "client/cli/program.h"

int main(int argc, char** argv) { hasrun::cli::RunProgram(argc, argv); }

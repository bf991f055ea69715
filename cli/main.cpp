#include "cli/program.hpp"

int main(int argc, char** argv) {
  return static_cast<int>(plait::cli::run_program({argv + 1, argv + argc}));
}

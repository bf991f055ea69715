#include <cstdio>
#include <cstdlib>

#include "kafka/program.hpp"

int main(int argc, char** argv) {
  const int status = plait::kafka::run_program({argv + 1, argv + argc});
  // The threads of an abandoned consumer still use what the libraries would tear down at exit.
  std::fflush(stdout);
  std::_Exit(status);
}

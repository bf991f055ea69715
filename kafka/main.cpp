#include "kafka/program.hpp"

int main(int argc, char** argv) {
  return plait::kafka::run_program({argv + 1, argv + argc});
}

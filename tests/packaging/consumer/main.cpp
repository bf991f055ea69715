#include "round_trip.hpp"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  round_trip(argv[1]);
}

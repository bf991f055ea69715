// Publishes an aircraft's descent.   Usage: example_publish [HOST:PORT]
#include <iostream>
#include <string>

#include <plait/client.hpp>

int main(int argc, char** argv) try {
  plait::Client client(argc > 1 ? argv[1] : "127.0.0.1:7400");
  for (int altitude = 5000; altitude >= 0; altitude -= 500) {
    const std::string payload = R"({"altitude":)" + std::to_string(altitude) + "}";
    client.publish("flights/uk", payload, {{"callsign", "DLH4"}, {"landed", altitude == 0}});
  }
  if (client.flush(std::chrono::seconds(10))) return 0;
  std::cerr << "the broker did not acknowledge everything\n";
  return 1;
} catch (const plait::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

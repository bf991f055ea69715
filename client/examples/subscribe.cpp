// Prints low-flying aircraft until one lands.   Usage: example_subscribe [HOST:PORT]
#include <iostream>

#include <plait/client.hpp>

int main(int argc, char** argv) try {
  plait::Client client(argc > 1 ? argv[1] : "127.0.0.1:7400");
  plait::Subscription low = client.subscribe(
      "flights/#", {.filter = "altitude < 3000 AND callsign LIKE 'DLH%'",
                    .on_gap = [](const plait::Gap& gap) { std::cerr << to_string(gap) << '\n'; }});
  if (low.wait_confirmed()) std::cerr << "subscribed\n";

  while (const auto message = low.next()) {
    std::cout << message->topic() << " from " << message->origin() << ": " << message->payload()
              << '\n';
    if (message->attribute("landed") == plait::AttributeValue(true)) break;
  }
} catch (const plait::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

/* Receives a message of its own through a filter.   Usage: round_trip [HOST:PORT]
 *
 *   cc round_trip.c $(pkg-config --cflags --libs plait) -o round_trip */
#include <plait.h>
#include <stdio.h>
#include <stdlib.h>

static void check(plait_status status) {
  if (status == PLAIT_OK) return;
  fprintf(stderr, "%s\n", plait_last_error());
  exit(1);
}

int main(int argc, char** argv) {
  const char* broker = argc > 1 ? argv[1] : "127.0.0.1:7400";
  plait_client_options options = plait_client_defaults();
  options.brokers = &broker;
  plait_client* client;
  check(plait_connect(&options, &client));

  const plait_subscribe_options wanted = {.filter = "altitude < 3000"};
  plait_subscription* low;
  check(plait_subscribe(client, "flights/#", &wanted, &low));
  check(plait_wait_confirmed(low, 10 * PLAIT_SECOND));

  const char* topic = "flights/uk";
  check(plait_publish(client, topic, plait_text("{\"altitude\": 9000}"), NULL, PLAIT_FOREVER));
  check(plait_publish(client, topic, plait_text("{\"altitude\": 2900}"), NULL, PLAIT_FOREVER));

  plait_message* message;
  check(plait_next(low, 10 * PLAIT_SECOND, &message));
  const plait_view on = plait_message_topic(message);
  const plait_view payload = plait_message_payload(message);
  printf("%.*s %.*s\n", (int)on.size, on.data, (int)payload.size, payload.data);

  plait_message_free(message);
  plait_subscription_free(low);
  plait_client_free(client);
  return 0;
}

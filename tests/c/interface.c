/* The parts of plait.h that the Python tests do not reach: null arguments, the calls that wait, and
 * the lives of handles. tests/packaging builds it against an installed tree, and gives it a
 * broker's address. */
#include <plait.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define PATIENCE (30 * PLAIT_SECOND)

static void expect(bool holds, const char* condition, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: %s; the last error: %s\n", line, condition, plait_last_error());
  exit(1);
}

static bool says(const char* part) {
  return strstr(plait_last_error(), part) != NULL;
}

static bool equals(plait_view view, const char* text) {
  return view.size == strlen(text) && memcmp(view.data, text, view.size) == 0;
}

static void bad_arguments(plait_client* client) {
  const plait_view nothing = {NULL, 0}, dangling = {NULL, 3};
  plait_message* message = NULL;
  EXPECT(plait_connect(NULL, NULL) == PLAIT_BAD_INPUT);
  EXPECT(plait_publish(NULL, "t", nothing, NULL, 0) == PLAIT_BAD_INPUT && says("client is null"));
  EXPECT(plait_publish(client, NULL, nothing, NULL, 0) == PLAIT_BAD_INPUT && says("topic"));
  EXPECT(plait_publish(client, "t", dangling, NULL, 0) == PLAIT_BAD_INPUT);
  EXPECT(plait_publish(client, "a/#", nothing, NULL, 0) == PLAIT_BAD_INPUT && says("a/#"));
  EXPECT(plait_next(NULL, 0, &message) == PLAIT_BAD_INPUT && message == NULL);
  EXPECT(plait_ack(NULL) == PLAIT_BAD_INPUT);
  EXPECT(plait_request(client, "status", NULL, 1, PATIENCE, NULL) == PLAIT_BAD_INPUT);

  const plait_attribute odd = {.name = {"x", 1}, .type = (plait_type)7};
  const plait_publish_options with_odd = {.attributes = &odd, .attribute_count = 1};
  EXPECT(plait_publish(client, "t", nothing, &with_odd, 0) == PLAIT_BAD_INPUT && says("type"));

  const plait_subscribe_options unfinished = {.filter = "altitude <"};
  plait_subscription* subscription = (plait_subscription*)client;
  EXPECT(plait_subscribe(client, "t", &unfinished, &subscription) == PLAIT_BAD_INPUT);
  EXPECT(subscription == NULL);
  plait_subscription_free(NULL);
  plait_message_free(NULL);
  plait_client_free(NULL);
}

static void keep_reply(void* place, plait_status status, const char* cause, plait_message* reply) {
  expect(status == PLAIT_OK, cause, __LINE__);
  *(plait_message**)place = reply;
}

/* The reply is in place once the client has closed. */
static void request_and_reply(plait_client* client, plait_message** reply) {
  plait_subscription *service, *replies;
  plait_message *request, *seen;
  EXPECT(plait_subscribe(client, "echo", NULL, &service) == PLAIT_OK);
  EXPECT(plait_subscribe(client, "_replies/#", NULL, &replies) == PLAIT_OK);
  EXPECT(plait_wait_confirmed(service, PATIENCE) == PLAIT_OK);
  EXPECT(plait_wait_confirmed(replies, PATIENCE) == PLAIT_OK);
  EXPECT(plait_next(service, PLAIT_MILLISECOND, &request) == PLAIT_TIMEOUT);
  EXPECT(plait_acknowledge(service, PATIENCE) == PLAIT_BAD_INPUT && says("name"));

  EXPECT(plait_ask_async(client, "echo", plait_text("ping"), NULL, PATIENCE, keep_reply, reply) ==
         PLAIT_OK);
  struct pollfd ready = {.events = POLLIN};
  EXPECT(plait_descriptor(service, &ready.fd) == PLAIT_OK && poll(&ready, 1, 30000) == 1);
  EXPECT(plait_poll(service, &request) == PLAIT_OK);
  EXPECT(plait_reply(client, request, plait_text("pong"), NULL) == PLAIT_OK);
  EXPECT(plait_next(replies, PATIENCE, &seen) == PLAIT_OK);
  EXPECT(plait_reply(client, seen, plait_text("again"), NULL) == PLAIT_BAD_INPUT);
  plait_message_free(request);
  plait_message_free(seen);

  EXPECT(plait_ask(client, "echo", plait_text(""), NULL, 20 * PLAIT_MILLISECOND, &seen) ==
         PLAIT_NO_REPLY);
  EXPECT(seen == NULL);
  plait_unsubscribe(service);
  EXPECT(plait_next(service, PATIENCE, &seen) == PLAIT_ENDED && !plait_active(service));
  plait_subscription_free(service);
  plait_subscription_free(replies);
}

int main(int argc, char** argv) {
  EXPECT(argc == 2);
  const char* broker = argv[1];
  plait_client_options options = plait_client_defaults();
  options.brokers = &broker;
  plait_client* client;
  EXPECT(plait_connect(&options, &client) == PLAIT_OK);
  bad_arguments(client);
  plait_message* reply = NULL;
  request_and_reply(client, &reply);

  plait_subscription* rows;
  EXPECT(plait_run_query(client, "SELECT x FROM t", NULL, &rows) == PLAIT_OK);
  EXPECT(plait_wait_confirmed(rows, PATIENCE) == PLAIT_OK);
  uint64_t unacknowledged = 1;
  EXPECT(plait_close(client, PATIENCE, &unacknowledged) == PLAIT_OK && unacknowledged == 0);
  EXPECT(plait_publish(client, "t", plait_text(""), NULL, 0) == PLAIT_CLOSED);
  plait_client_free(client);

  plait_message* row;
  EXPECT(plait_next(rows, PATIENCE, &row) == PLAIT_ENDED);
  EXPECT(equals(plait_message_payload(reply), "pong"));
  plait_subscription_free(rows);
  plait_message_free(reply);
  return 0;
}

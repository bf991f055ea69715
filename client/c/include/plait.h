/* The C interface of the Plait SDK, for C99 and for other languages' bindings. It mirrors the C++
 * SDK, whose headers in plait/ say more of each name. Link with `pkg-config --libs plait`.
 *
 * A call that can fail returns a plait_status, and plait_last_error() then has the cause. Every
 * call is safe from any thread, also inside a handler, except that nothing may use a handle while
 * or after it is freed. Arguments are borrowed for the call, and so is all that a handler is given.
 * Null stands for default options, for an absent string, and for a result that is not wanted. */
#ifndef PLAIT_H
#define PLAIT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct plait_client plait_client;
typedef struct plait_subscription plait_subscription;
typedef struct plait_message plait_message;

typedef enum plait_status {
  PLAIT_OK,
  /* The time passed before there was room, a message, a confirmation or an acknowledgement. */
  PLAIT_TIMEOUT,
  /* The subscription is over, or its query has given its last result. */
  PLAIT_ENDED,
  PLAIT_BAD_INPUT,
  PLAIT_CONNECTION_ERROR,
  PLAIT_AUTHENTICATION_ERROR,
  PLAIT_REFUSED,
  PLAIT_NO_LISTENER,
  PLAIT_NO_REPLY,
  PLAIT_CLOSED,
  PLAIT_NO_MEMORY,
  PLAIT_OTHER_ERROR
} plait_status;

/* One line with the cause of this thread's last failure, valid until its next. */
const char* plait_last_error(void);
const char* plait_version(void);
/* Frees what a call has returned through a `char**`. */
void plait_text_free(char* text);

/* Nanoseconds. */
typedef int64_t plait_duration;
#define PLAIT_MILLISECOND INT64_C(1000000)
#define PLAIT_SECOND INT64_C(1000000000)
#define PLAIT_FOREVER INT64_MAX

/* Reads a duration such as "50ms" or "1.5s". */
plait_status plait_parse_duration(const char* text, plait_duration* duration);

/* Bytes that need not end with a zero. They are absent if `data` is null. */
typedef struct plait_view {
  const char* data;
  size_t size;
} plait_view;

static inline plait_view plait_text(const char* text) {
  plait_view view = {text, text ? strlen(text) : 0};
  return view;
}

/* Connecting */

typedef struct plait_connection {
  bool connected;
  const char* address;
  const char* broker;
  /* The broker kept the session, so nothing was lost or doubled. */
  bool resumed;
  /* Why it is not connected. */
  const char* reason;
  bool handed_over;
} plait_connection;

typedef void (*plait_connection_handler)(void* context, const plait_connection* connection);

typedef struct plait_client_options {
  /* HOST:PORT of each broker to try, in order. */
  const char* const* brokers;
  size_t broker_count;
  const char* name;
  /* Zero returns at once, and connects behind the scenes. */
  plait_duration connect_timeout;
  /* Keep trying for all of connect_timeout, even when every address has refused. */
  bool wait_for_broker;
  plait_duration close_timeout;
  /* TLS is on if this is set or any of the PEM files is named. Without `ca` the system's count. */
  bool tls;
  const char* ca;
  const char* cert;
  const char* key;
  const char* crl;
  const char* user;
  const char* password;
  bool follow_handovers;
  /* Replies come on a random topic below this, or by default below "_replies". */
  const char* reply_prefix;
  /* These run on the client's callback thread. Without on_error, the errors that no call can return
   * go to standard error. */
  plait_connection_handler on_connection;
  void (*on_error)(void* context, plait_status status, const char* cause);
  void* context;
} plait_client_options;

/* 127.0.0.1:7400, timeouts of five seconds, and following hand-overs. */
plait_client_options plait_client_defaults(void);
/* From then on the client reconnects by itself. */
plait_status plait_connect(const plait_client_options* options, plait_client** client);
/* Calls `handler`, on this thread, with the present state. */
plait_status plait_get_connection(plait_client* client, plait_connection_handler handler,
                                  void* context);
/* Ends every subscription, flushes for at most `timeout` and disconnects. */
plait_status plait_close(plait_client* client, plait_duration timeout, uint64_t* unacknowledged);
/* Closes first, if need be. Subscriptions and messages may outlive their client. */
void plait_client_free(plait_client* client);

/* Publishing */

typedef enum plait_type {
  PLAIT_NULL,
  PLAIT_BOOLEAN,
  PLAIT_INTEGER,
  PLAIT_REAL,
  PLAIT_TEXT
} plait_type;

typedef struct plait_attribute {
  plait_view name;
  plait_type type;
  union {
    bool boolean;
    int64_t integer;
    double real;
    plait_view text;
  } value;
} plait_attribute;

/* What a message carries besides its topic, payload and attributes. */
typedef struct plait_properties {
  plait_view content_type;
  plait_view response_topic;
  plait_view correlation_data;
  /* Of one user's messages on one topic with the same id, only the first is published. */
  plait_view id;
  bool expires;
  uint32_t expiry_seconds;
  bool payload_is_utf8;
} plait_properties;

typedef enum plait_outcome {
  PLAIT_OUTCOME_PUBLISHED,
  PLAIT_OUTCOME_DUPLICATE,
  PLAIT_OUTCOME_REFUSED,
  /* The client was closed first. The message may or may not have arrived. */
  PLAIT_OUTCOME_UNKNOWN
} plait_outcome;

/* All zeros are the defaults. */
typedef struct plait_publish_options {
  const plait_attribute* attributes;
  size_t attribute_count;
  plait_properties properties;
  bool retain;
  /* If the call succeeds, this is called once, on the callback thread. A refusal then goes here
   * alone. */
  void (*on_result)(void* context, plait_outcome outcome, const char* reason);
  void* context;
} plait_publish_options;

/* Copies the message into the next batch. It waits for at most `timeout` while there is no room. */
plait_status plait_publish(plait_client* client, const char* topic, plait_view payload,
                           const plait_publish_options* options, plait_duration timeout);
/* Waits until a broker has acknowledged all that was published before the call. PLAIT_REFUSED
 * tells, once, of the messages that were turned down since the last time. */
plait_status plait_flush(plait_client* client, plait_duration timeout);
uint64_t plait_unacknowledged(const plait_client* client);

/* Request and reply */

/* Publishes a request and waits for the first reply, which the caller frees. */
plait_status plait_ask(plait_client* client, const char* topic, plait_view payload,
                       const plait_publish_options* options, plait_duration timeout,
                       plait_message** reply);
/* Gets PLAIT_OK and a reply that it has to free, or a failure and its cause. */
typedef void (*plait_reply_handler)(void* context, plait_status status, const char* cause,
                                    plait_message* reply);
/* Does not wait. If the call succeeds, `on_reply` is called once, on the callback thread. */
plait_status plait_ask_async(plait_client* client, const char* topic, plait_view payload,
                             const plait_publish_options* options, plait_duration timeout,
                             plait_reply_handler on_reply, void* context);
plait_status plait_reply(plait_client* client, const plait_message* request, plait_view payload,
                         const plait_publish_options* options);

/* Subscribing */

typedef enum plait_gap_cause {
  PLAIT_GAP_OTHER,
  PLAIT_GAP_SLOW_CONSUMER,
  PLAIT_GAP_ORIGIN_OVERFLOW,
  PLAIT_GAP_EXPIRED,
  PLAIT_GAP_ORIGIN_LOST,
  PLAIT_GAP_PUBLISHER_MOVED,
  PLAIT_GAP_SESSION_LOST,
  PLAIT_GAP_RETENTION,
  PLAIT_GAP_UNREACHABLE,
  PLAIT_GAP_QUERY_LOSS
} plait_gap_cause;

/* Messages are, or may be, missing at this place in a subscription. */
typedef struct plait_gap {
  plait_gap_cause cause;
  /* At most this many, or zero if the number is unknown. */
  uint64_t count;
  const char* origin;
  const char* reason;
  /* All of it in one line, for a log. */
  const char* summary;
} plait_gap;

/* No path from `origin` meets the subscription's budget, or one does again. */
typedef struct plait_budget_notice {
  const char* origin;
  bool met;
  plait_duration budget;
  plait_duration fastest;
  const char* summary;
} plait_budget_notice;

typedef void (*plait_gap_handler)(void* context, const plait_gap* gap);

/* All zeros are the defaults. */
typedef struct plait_subscribe_options {
  /* An SQL condition. */
  const char* filter;
  /* The latency to ask for, or zero. */
  plait_duration budget;
  /* Members share the messages. On a durable topic they are a work queue. */
  const char* group;
  bool skip_retained;
  /* Where durable topics start: "earliest", a time, an age such as "10m", or a plait_position(). */
  const char* from;
  /* Starts at what was last acknowledged under this name. */
  const char* name;
  /* While behind, skip to each topic's newest message. */
  bool latest;
  /* Only plait_ack() acknowledges a job. Otherwise so does the thread's next plait_next(). */
  bool manual_ack;
  /* These run inside plait_next(), in order with the messages. Without on_gap a gap goes to the
   * client's on_error. */
  plait_gap_handler on_gap;
  void (*on_budget)(void* context, const plait_budget_notice* notice);
  void* context;
} plait_subscribe_options;

/* Returns without waiting. */
plait_status plait_subscribe(plait_client* client, const char* pattern,
                             const plait_subscribe_options* options,
                             plait_subscription** subscription);
/* Once this has succeeded, no message is missed without a gap. */
plait_status plait_wait_confirmed(plait_subscription* subscription, plait_duration timeout);
/* The names of the brokers that could not be told, a line each. */
plait_status plait_unreachable(const plait_subscription* subscription, char** names);
/* Gives the next message, which the caller frees, or PLAIT_TIMEOUT or PLAIT_ENDED. */
plait_status plait_next(plait_subscription* subscription, plait_duration timeout,
                        plait_message** message);
/* The same without waiting, and it gives no message in a call that has run on_gap or on_budget. */
plait_status plait_poll(plait_subscription* subscription, plait_message** message);
/* For an event loop: readable while plait_next() need not wait. Do not read or close it. */
plait_status plait_descriptor(plait_subscription* subscription, int* descriptor);
/* The place after the last message that has been handed over. */
plait_status plait_position(const plait_subscription* subscription, char** position);
/* Saves that place under the subscription's name. */
plait_status plait_acknowledge(plait_subscription* subscription, plait_duration timeout);
/* Whether any of its topics is durable, and whether all are. */
bool plait_has_history(const plait_subscription* subscription);
bool plait_durable(const plait_subscription* subscription);
/* Whether a query with `until` has given its last result. */
bool plait_finished(const plait_subscription* subscription);
bool plait_active(const plait_subscription* subscription);
/* Also ends other threads' waits on it. */
void plait_unsubscribe(plait_subscription* subscription);
/* Unsubscribes first, if need be. */
void plait_subscription_free(plait_subscription* subscription);

/* Messages. Their views last until they are freed. */

typedef struct plait_message_info {
  plait_properties properties;
  bool retained;
  plait_duration latency;
  /* When its origin took it, since 1970. */
  plait_duration time;
  /* Which client published it, and its number there. */
  uint64_t publisher;
  uint64_t sequence;
  /* Which incarnation of which broker first took it, and its number there. */
  uint64_t origin;
  uint64_t incarnation;
  uint64_t offset;
} plait_message_info;

plait_view plait_message_topic(const plait_message* message);
plait_view plait_message_payload(const plait_message* message);
/* These two return how many there are, and fill in as many as fit. */
size_t plait_message_attributes(const plait_message* message, plait_attribute* attributes,
                                size_t capacity);
/* The brokers that it passed, from its origin on. */
size_t plait_message_path(const plait_message* message, plait_view* brokers, size_t capacity);
plait_message_info plait_message_get_info(const plait_message* message);
void plait_message_free(plait_message* message);

/* For a job of a work queue, the number of this try, from 1. For any other message it is 0, and the
 * three calls below do nothing. They do not wait. */
uint32_t plait_message_tries(const plait_message* message);
plait_status plait_ack(const plait_message* job);
/* The job is tried again later, or after its last try goes to the dead letters with `reason`. */
plait_status plait_refuse(const plait_message* job, const char* reason);
/* The job has that long from now, or with zero its topic's `ack_timeout`. */
plait_status plait_extend(const plait_message* job, plait_duration time);

/* Queries and administration */

typedef struct plait_query_options {
  plait_duration lateness;
  plait_duration idle;
  plait_duration corrections;
  const char* from;
  /* For plait_create_query(). */
  const char* on;
  /* For plait_run_query(). */
  const char* until;
  bool spread;
  plait_gap_handler on_gap;
  void* context;
} plait_query_options;

plait_query_options plait_query_defaults(void);
/* Starts a query that publishes its results on `into` until it is dropped. */
plait_status plait_create_query(plait_client* client, const char* name, const char* sql,
                                const char* into, const plait_query_options* options);
/* Runs a query for as long as the subscription lasts. Each message is a row, in JSON. */
plait_status plait_run_query(plait_client* client, const char* sql,
                             const plait_query_options* options, plait_subscription** results);

typedef struct plait_argument {
  const char* name;
  const char* value;
} plait_argument;

/* Runs a command of docs/wire-format.md, such as "status", "query drop" or "name forget". */
plait_status plait_request(plait_client* client, const char* command,
                           const plait_argument* arguments, size_t argument_count,
                           plait_duration timeout, char** answer);

#ifdef __cplusplus
}
#endif

#endif

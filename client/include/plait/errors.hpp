// What the SDK throws. Every what() is one line that names the cause.
#pragma once

#include <stdexcept>

namespace plait {

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An address, topic, pattern, filter, attribute or argument is wrong, or over its limit.
class BadInput : public Error {
 public:
  using Error::Error;
};

/// No broker could be reached, or none answered a request.
class ConnectionError : public Error {
 public:
  using Error::Error;
};

/// Every broker refused this client's password or certificate, or could not prove who it is.
class AuthenticationError : public ConnectionError {
 public:
  using ConnectionError::ConnectionError;
};

/// The broker turned a subscription, a request or published messages down.
class Refused : public Error {
 public:
  using Error::Error;
};

/// No subscription anywhere wants a request.
class NoListener : public Refused {
 public:
  using Refused::Refused;
};

/// No reply came in time. The request may have been carried out.
class NoReply : public Error {
 public:
  using Error::Error;
};

/// The client has been closed.
class ClientClosed : public Error {
 public:
  using Error::Error;
};

}  // namespace plait

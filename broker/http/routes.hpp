// What the HTTP listener answers. Nothing here knows of sockets or of the HTTP library.
#pragma once

#include <span>
#include <string>
#include <variant>
#include <vector>

namespace plait::broker::http {

struct Request {
  std::string method;
  /// Without the query.
  std::string path;
  std::string host;
  /// The site of the web page that makes the request, or empty.
  std::string origin;
  bool encrypted = false;
  bool wants_web_socket = false;
  std::vector<std::string> subprotocols;
};

struct Response {
  unsigned status = 200;
  std::string body;
  std::vector<std::pair<std::string, std::string>> headers{
      {"Content-Type", "text/plain; charset=utf-8"}};
  /// For the log, if an operator would want to know of the refusal.
  std::string complaint;
};

/// The connection becomes a WebSocket.
struct Upgrade {
  std::string subprotocol;
};

/// `origins` are those of the settings.
std::variant<Response, Upgrade> route(const Request& request, std::span<const std::string> origins);

}  // namespace plait::broker::http

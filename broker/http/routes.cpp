#include "broker/http/routes.hpp"

#include <algorithm>

#include <boost/algorithm/string/case_conv.hpp>
#include <fmt/core.h>

#include "broker/net/reach.hpp"
#include "protocol/text.hpp"

namespace plait::broker::http {
namespace {

/// Of HOST or HOST:PORT.
std::string host_in(std::string_view authority) {
  if (authority.starts_with('[')) return std::string(authority.substr(1, authority.find(']') - 1));
  return std::string(authority.substr(0, authority.find(':')));
}

/// A browser lets any page open a WebSocket to any address, with the visitor's place in the network
/// and the visitor's certificate. It does say truthfully whose page it is.
bool is_trusted_page(const Request& request, std::span<const std::string> origins) {
  const std::string origin = boost::to_lower_copy(request.origin);
  if (origin.empty() || std::ranges::count(origins, origin) > 0) return true;
  const std::size_t scheme_end = origin.find("://");
  if (scheme_end == std::string::npos) return false;
  const std::string host = host_in(std::string_view(origin).substr(scheme_end + 3));
  if (host == "localhost" || net::reach_of(host) == net::Reach::loopback) return true;
  // Without TLS the Host header proves nothing: a stranger's name can be made to lead here.
  return request.encrypted && origin.starts_with("https://") &&
         host == host_in(boost::to_lower_copy(request.host));
}

std::variant<Response, Upgrade> route_mqtt(const Request& request,
                                           std::span<const std::string> origins) {
  if (!request.wants_web_socket) {
    Response response{426, "this is for MQTT over WebSocket\n"};
    response.headers.emplace_back("Upgrade", "websocket");
    return response;
  }
  if (!is_trusted_page(request, origins)) {
    return Response{.status = 403,
                    .body = "this origin is not in the broker's http.origins\n",
                    .complaint = fmt::format("the origin {} is not in http.origins",
                                             protocol::quote(request.origin))};
  }
  if (std::ranges::count(request.subprotocols, "mqtt") == 0) {
    return Response{.status = 400,
                    .body = "ask for the WebSocket subprotocol mqtt\n",
                    .complaint = "it did not ask for the WebSocket subprotocol mqtt"};
  }
  return Upgrade{"mqtt"};
}

}  // namespace

std::variant<Response, Upgrade> route(const Request& request,
                                      std::span<const std::string> origins) {
  if (request.path == "/mqtt") return route_mqtt(request, origins);
  if (request.path != "/healthz") return Response{404, "not found\n"};
  if (request.method == "GET" || request.method == "HEAD") return Response{200, "ok\n"};
  Response response{405, "use GET\n"};
  response.headers.emplace_back("Allow", "GET, HEAD");
  return response;
}

}  // namespace plait::broker::http

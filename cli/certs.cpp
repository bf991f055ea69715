#include <algorithm>

#include <fmt/chrono.h>
#include <fmt/ranges.h>

#include "cli/certificate_folder.hpp"
#include "cli/command.hpp"
#include "cli/message_json.hpp"
#include "cli/output.hpp"
#include "protocol/base/ids.hpp"
#include "protocol/base/text.hpp"
#include "protocol/base/time.hpp"

namespace plait::cli {
namespace {

std::chrono::sys_seconds this_second() {
  return std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
}

/// The validity starts an hour ago, for machines whose clocks are behind.
broker::Validity validity_from(const Arguments& arguments, std::uint64_t usual_days) {
  const std::chrono::days days(arguments.has("days") ? arguments.integer("days", 1, 36'500)
                                                     : usual_days);
  return {this_second() - 1h, this_second() + days};
}

std::string day_of(std::chrono::sys_seconds time) {
  return fmt::format("{:%F}", fmt::gmtime(time.time_since_epoch().count()));
}

broker::Validity validity_under(const broker::KeyedCertificate& authority,
                                const Arguments& arguments) {
  broker::Validity validity = validity_from(arguments, 365);
  const auto end = broker::validity_of(authority.certificate).end;
  if (end <= this_second()) {
    throw protocol::InputError(fmt::format("the CA expired on {}", day_of(end)));
  }
  validity.end = std::min(validity.end, end);
  return validity;
}

std::string setting(std::string_view key, const std::filesystem::path& file) {
  return fmt::format("{} = {}\n", key, value_json(std::string_view(file.native())));
}

void tell_made(const CertificateFolder& folder, const std::string& name,
               broker::Validity validity) {
  tell(protocol::printable(fmt::format("made {} and {}, valid until {}", folder.pem(name).native(),
                                       folder.key(name).native(), day_of(validity.end))));
}

void init_authority(const CertificateFolder& folder, const Arguments& arguments) {
  const broker::Validity validity = validity_from(arguments, 3650);
  const broker::KeyedCertificate authority = broker::make_authority(validity);
  folder.save_authority(authority, broker::make_revocation_list(authority, {}, validity));
  tell_made(folder, "ca", validity);
  tell(
      "keep ca.key away from brokers and clients. ca.pem is every broker's [tls] ca, and crl.pem "
      "its crl; `plait certs broker NAME` prints the whole table");
}

/// Returns the hosts under which clients can reach it.
std::vector<std::string> issue_to_host(const CertificateFolder& folder, const Arguments& arguments,
                                       decltype(broker::make_broker_certificate) make) {
  const std::string& name = arguments.text("NAME");
  protocol::check_broker_name(name);
  std::vector<std::string> hosts{"localhost", "127.0.0.1"};
  if (arguments.has("host"))
    hosts.assign(arguments.all("host").begin(), arguments.all("host").end());
  const broker::KeyedCertificate authority = folder.authority();
  const broker::Validity validity = validity_under(authority, arguments);
  folder.save(name, make(authority, name, hosts, validity));
  tell_made(folder, name, validity);
  return hosts;
}

void write_tls_table(const CertificateFolder& folder, const std::string& name) {
  write_output("[tls]\n" + setting("ca", folder.pem("ca")) + setting("cert", folder.pem(name)) +
               setting("key", folder.key(name)) + setting("crl", folder.pem("crl")));
}

void issue_to_broker(const CertificateFolder& folder, const Arguments& arguments) {
  const std::string& name = arguments.text("NAME");
  const auto hosts = issue_to_host(folder, arguments, broker::make_broker_certificate);
  tell(
      fmt::format("clients can reach it as {0}, {1}; it can link under any of these host names, so "
                  "give no other broker such a name\nthe settings of {0} need:",
                  name, fmt::join(hosts, ", ")));
  write_tls_table(folder, name);
}

void issue_to_edge(const CertificateFolder& folder, const Arguments& arguments) {
  const std::string& name = arguments.text("NAME");
  protocol::check_user_name(name);
  const auto hosts = issue_to_host(folder, arguments, broker::make_edge_certificate);
  tell(fmt::format(
      "clients can reach it as {0}, {1}; it can link only as an edge, and its hubs' rules bind it "
      "as the user {0}\nthe settings of {0} need name = \"{0}\" and role = \"edge\" at the top, a "
      "[[peer]] for each hub, and:",
      name, fmt::join(hosts, ", ")));
  write_tls_table(folder, name);
}

void issue_to_client(const CertificateFolder& folder, const Arguments& arguments) {
  const std::string& user = arguments.text("NAME");
  protocol::check_user_name(user);
  const broker::KeyedCertificate authority = folder.authority();
  const broker::Validity validity = validity_under(authority, arguments);
  folder.save(user, broker::make_client_certificate(authority, user, validity));
  tell_made(folder, user, validity);
  tell(
      fmt::format("give them to --cert and --key, and ca.pem to --ca; a broker with ca.pem as its "
                  "[tls] ca knows their holder as the user {}",
                  protocol::quote(user)));
}

void revoke_certificate(const CertificateFolder& folder, const Arguments& arguments) {
  const broker::KeyedCertificate authority = folder.authority();
  const broker::Validity validity{this_second() - 1h,
                                  broker::validity_of(authority.certificate).end};
  const std::string& name = arguments.text("NAME");
  std::vector<std::string> revoked;
  for (const std::string& certificate : folder.certificates(name)) {
    if (broker::is_issued_by(authority, certificate)) revoked.push_back(certificate);
  }
  if (revoked.empty() && !arguments.has("force")) {
    throw protocol::InputError(fmt::format(
        "the folder has no certificate of {} from this CA; if there was one, --force revokes it",
        protocol::quote(name)));
  }
  folder.save_revocations(
      broker::make_revocation_list(authority, revoked, validity, folder.revocations(), name));
  tell(
      fmt::format("revoked every certificate of {} ({} on record); copy crl.pem to every broker, "
                  "as its [tls] crl, and send it SIGHUP. Clients take it as --crl",
                  protocol::quote(name), revoked.size()));
}

constexpr auto certs_actions =
    std::to_array<std::string_view>({"init", "broker", "edge", "client", "revoke"});

Exit run_certs(const Arguments& arguments) {
  constexpr std::array deeds{init_authority, issue_to_broker, issue_to_edge, issue_to_client,
                             revoke_certificate};
  const std::string& action = arguments.text("ACTION");
  const auto* const found = std::ranges::find(certs_actions, action);
  if (found == certs_actions.end()) refuse_unknown("action", action, certs_actions);
  if (arguments.has("NAME") == (action == "init")) {
    throw protocol::InputError(action == "init" ? "init takes no NAME" : action + " needs a NAME");
  }
  if (arguments.has("host") && action != "broker" && action != "edge") {
    Arguments::refuse("host", "only `certs broker` and `certs edge` take it");
  }
  if (arguments.has("days") && action == "revoke")
    Arguments::refuse("days", "a revocation is for good");
  deeds.at(found - certs_actions.begin())({arguments.text("dir"), arguments.has("force")},
                                          arguments);
  return Exit::done;
}

}  // namespace

Command certs_command() {
  const Operand action{.name = "ACTION", .choices = {certs_actions.begin(), certs_actions.end()}};
  return {
      .name = "certs",
      .summary = "Make a certificate authority, and certificates for brokers and clients",
      .details =
          "ACTION is init, broker, edge, client or revoke. NAME is the broker's or the user's.\n"
          "`certs broker` and `certs edge` print the [tls] table for that broker's settings.\n"
          "An edge's certificate can never link as a core broker.",
      .syntax = {{action, {"NAME", false}},
                 {{"dir", "FOLDER", "Where the CA and the certificates are kept", "certs"},
                  {.name = "host",
                   .value = "HOST",
                   .help = "A name or address that clients dial. Can be repeated (default "
                           "localhost and 127.0.0.1)",
                   .repeats = true},
                  {"days", "N", "How long it is valid (default 365, and 3650 for the CA)"},
                  {"force", "", "Replace files that exist, or revoke a name that has none"}}},
      .examples = {"plait certs init", "plait certs broker tokyo --host tokyo.example.com",
                   "plait certs edge factory-7", "plait certs client sensor",
                   "plait certs revoke sensor"},
      .run = run_certs};
}

}  // namespace plait::cli

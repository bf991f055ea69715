#include "broker/server/trust.hpp"

#include <doctest/doctest.h>

#include "broker/server/security/certificates.hpp"
#include "lab/temp_dir.hpp"

namespace plait::broker::server {
namespace {

class Trusting {
 public:
  Verdict judge(const KeyedCertificate& shown, Side owner = Side::dialler, bool again = false) {
    const auto chain = PemFile{"cert", folder.write("shown.pem", shown.certificate)}.certificates();
    return Trust(settings, {}).judge(chain.front().get(), nullptr, owner, again);
  }

  lab::TempDir folder;
  std::chrono::sys_seconds today =
      std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  Validity dates{today - 24h, today + 24h};
  std::vector<std::string> hosts{"tokyo", "127.0.0.1"};
  KeyedCertificate authority = make_authority(dates);
  KeyedCertificate edge = make_edge_certificate(authority, "ship", hosts, dates);
  config::TlsSettings settings{.ca = folder.write("ca.pem", authority.certificate)};
};

}  // namespace

TEST_CASE_FIXTURE(Trusting, "an edge's certificate names an edge when it dials, and no broker") {
  SUBCASE("with no list of brokers") {}
  SUBCASE("with a list that lacks it") {
    settings.brokers = {"frankfurt"};
  }
  SUBCASE("with a list that has its names") {
    settings.brokers = {"ship", "tokyo"};
  }
  const Verdict dialling = judge(edge);
  CHECK(dialling.error == X509_V_OK);
  CHECK(dialling.edge == "ship");
  CHECK(dialling.brokers.empty());
  const Verdict dialled = judge(edge, Side::listener);
  CHECK(dialled.edge.empty());
  CHECK(dialled.brokers.empty());
}

TEST_CASE_FIXTURE(Trusting, "no other certificate names an edge") {
  const Verdict core = judge(make_broker_certificate(authority, "ship", hosts, dates));
  CHECK(core.brokers == std::vector<std::string>{"ship", "tokyo"});
  CHECK(core.edge.empty());
  CHECK(judge(make_client_certificate(authority, "ship", dates)).edge.empty());

  const KeyedCertificate for_clients = make_authority(dates);
  settings.client_ca = folder.write("clients.pem", for_clients.certificate);
  const Verdict user = judge(make_edge_certificate(for_clients, "ship", hosts, dates));
  CHECK(user.user == "ship");
  CHECK(user.edge.empty());
  CHECK(judge(edge).edge == "ship");
}

TEST_CASE_FIXTURE(Trusting, "a revoked edge proves nothing, also on a connection that is open") {
  settings.crl =
      folder.write("crl.pem", make_revocation_list(authority, std::array{edge.certificate}, dates));
  const Verdict verdict = judge(edge, Side::dialler, true);
  CHECK(verdict.error == X509_V_ERR_CERT_REVOKED);
  CHECK(verdict.edge.empty());
}

}  // namespace plait::broker::server

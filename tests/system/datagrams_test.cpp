// A budgeted topic between two real brokers, whatever becomes of their datagrams: the link stays
// up, and each message arrives once and in order.
#include <numeric>

#include <boost/json.hpp>
#include <doctest/doctest.h>

#include "lab/audit.hpp"
#include "lab/recorder.hpp"
#include "meddled_link.hpp"
#include "meddlers.hpp"
#include "secured.hpp"

namespace plait::testing {
namespace {

/// A subscription is confirmed without a broker that is known but not yet reachable.
bool comes_to_reach_both(Client& client) {
  return lab::eventually([&] {
    const boost::json::value status = boost::json::parse(client.request("status"));
    return std::ranges::count_if(status.at("brokers").as_array(), [](const auto& broker) {
             return broker.at("reachable").as_bool();
           }) == 2;
  });
}

/// "near" dials "far" through a MeddledLink, and each publishes to the other.
class MeddledPair {
 public:
  void start(bool tls = true, std::string_view top_settings = {}) {
    near_.broker.add_peer("far", link.address());
    for (Site* site : {&far_, &near_}) {
      lab::BrokerProcess& broker = site->broker;
      broker.add_top_settings(top_settings);
      if (tls) broker.add_settings(ca_.add_broker(broker.name()) + std::string(allow_all));
      broker.add_settings("[[topic]]\npattern = 'from/#'\nbudget = '200ms'");
      broker.add_settings("[timing]\njoin_wait = 0");
      broker.start();
      site->client.emplace(
          login_at(broker, tls ? std::optional(ca_.add_client("user")) : std::nullopt));
    }
    REQUIRE(comes_to_reach_both(*near_.client));
    REQUIRE(comes_to_reach_both(*far_.client));
    near_.recorder.emplace(*near_.client, "from/far");
    far_.recorder.emplace(*far_.client, "from/near");
  }

  void meddle(const Meddler& to_listener, const Meddler& to_dialler) {
    link.with_udp([&](UdpRelay& udp) {
      udp.to_listener.meddler = to_listener;
      udp.to_dialler.meddler = to_dialler;
    });
  }

  /// Messages flow until both ends report that transport, and for a while after. All must arrive.
  void check_carried_by(std::string_view transport) {
    CAPTURE(transport);
    const auto in_use = [&] {
      publish();
      return transport_at(near_) == transport && transport_at(far_) == transport;
    };
    REQUIRE(lab::eventually(in_use));
    const std::size_t before = datagrams();
    const std::int64_t goal = published_ + 200;
    REQUIRE(lab::eventually([&] { return in_use() && published_ >= goal; }));

    std::vector<std::int64_t> wanted(published_);
    std::iota(wanted.begin(), wanted.end(), 0);
    for (const Site* site : {&near_, &far_}) {
      CAPTURE(site->broker.name());
      REQUIRE(site->recorder->reaches(wanted.back()));
      const std::vector<std::int64_t> numbers = site->recorder->numbers();
      const lab::Audit audit = lab::audit(wanted, numbers);
      INFO("first ", numbers.front(), ", lost ", audit.lost, ", doubled ", audit.doubled);
      CHECK(audit == lab::Audit{});
      CHECK(site->recorder->gaps().empty());
    }
    if (transport == "datagram") CHECK(datagrams() > before + 200);
    CHECK(link.connections() == 1);
  }

 private:
  struct Site {
    lab::BrokerProcess broker;
    std::optional<Client> client;
    std::optional<lab::Recorder> recorder;
  };

  /// Some messages share a datagram, and some need several.
  void publish() {
    for (int i = 0; i < 2; ++i, ++published_) {
      const std::string payload(published_ % 10 == 0 ? 5000 : published_ % 300, 'x');
      for (Site* site : {&near_, &far_})
        lab::publish_numbered(*site->client, "from/" + site->broker.name(), payload, published_);
    }
  }

  /// Empty unless the link is up.
  static std::string transport_at(Site& site) {
    const boost::json::value status = boost::json::parse(site.client->request("status"));
    for (const boost::json::value& each : status.at("links").as_array()) {
      const boost::json::string* transport = each.at("transport").if_string();
      if (transport != nullptr && each.at("from").as_string() == site.broker.name())
        return std::string(*transport);
    }
    return {};
  }

  std::size_t datagrams() {
    return link.with_udp(
        [](const UdpRelay& udp) { return udp.to_listener.datagrams + udp.to_dialler.datagrams; });
  }

  Authority ca_;
  Site near_{{PLAIT_EXECUTABLE, "near"}};
  Site far_{{PLAIT_EXECUTABLE, "far"}};
  std::int64_t published_ = 0;

 public:
  MeddledLink link{far_.broker.port()};
};

}  // namespace

TEST_SUITE("datagrams") {
  TEST_CASE_FIXTURE(MeddledPair, "a link uses datagrams without TLS, and with I/O threads") {
    SUBCASE("without TLS") {
      start(false);
    }
    SUBCASE("with I/O threads") {
      start(true, "io_threads = 2");
    }
    check_carried_by("datagram");
  }

  TEST_CASE_FIXTURE(MeddledPair, "a link uses TCP for as long as UDP is blocked") {
    for (const bool midway : {false, true}) {
      SUBCASE(midway ? "midway" : "from the start") {
        if (midway) {
          start();
          check_carried_by("datagram");
        }
        SUBCASE("to the listener") {
          meddle(meddlers::block(), {});
        }
        SUBCASE("to the dialler") {
          meddle({}, meddlers::block());
        }
        SUBCASE("both ways") {
          meddle(meddlers::block(), meddlers::block());
        }
        if (!midway) start();
        check_carried_by("tcp");
        meddle({}, {});
        check_carried_by("datagram");
      }
    }
  }

  TEST_CASE_FIXTURE(MeddledPair, "a link follows a NAT that rebinds") {
    start();
    check_carried_by("datagram");
    for (int i = 0; i < 3; ++i) {
      link.with_udp(&UdpRelay::rebind);
      check_carried_by("datagram");
    }
  }

  TEST_CASE_FIXTURE(MeddledPair, "a link's datagrams fit an MTU of 1,300 bytes") {
    meddle(meddlers::drop_over(1272), meddlers::drop_over(1272));
    start();
    check_carried_by("datagram");
    const std::size_t largest = link.with_udp([](const UdpRelay& udp) {
      return std::max(udp.to_listener.largest, udp.to_dialler.largest);
    });
    CHECK(largest > 1000);
    CHECK(largest <= protocol::max_datagram_size);
  }

  TEST_CASE_FIXTURE(MeddledPair, "a link stays on datagrams that are meddled with") {
    const std::map<std::string, Meddler> faults{{"repeated", meddlers::repeat()},
                                                {"truncated", meddlers::truncate()},
                                                {"forged", meddlers::forge()},
                                                {"replayed", meddlers::replay()}};
    for (const auto& [name, meddler] : faults) {
      SUBCASE(name.c_str()) {
        meddle(meddler, meddler);
        start();
        check_carried_by("datagram");
      }
    }
  }

  TEST_CASE_FIXTURE(MeddledPair, "a link stays on datagrams that are reordered") {
    start();
    check_carried_by("datagram");
    meddle(meddlers::reorder(3), meddlers::reorder(3));
    check_carried_by("datagram");
  }

  TEST_CASE("a broker whose UDP port is taken says so, and links over TCP") {
    lab::BrokerProcess far(PLAIT_EXECUTABLE, "far");
    lab::BrokerProcess near(PLAIT_EXECUTABLE, "near");
    far.release_udp_port();
    const RawUdp squatter(far.port());
    near.add_peer("far", {"127.0.0.1", far.port()});
    for (lab::BrokerProcess* broker : {&far, &near}) {
      broker->add_settings(
          "[[topic]]\npattern = 'news'\nbudget = '200ms'\n[timing]\njoin_wait = 0");
      broker->start();
    }
    CHECK(far.process().logs("for UDP, so links to it use TCP alone"));
    Client publisher(login_at(near, {}));
    Client reader(login_at(far, {}));
    REQUIRE(comes_to_reach_both(publisher));
    REQUIRE(comes_to_reach_both(reader));
    CHECK(reaches(publisher, reader));
  }
}

}  // namespace plait::testing

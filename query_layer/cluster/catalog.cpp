#include "query_layer/cluster/catalog.hpp"

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value_from.hpp>
#include <boost/json/value_to.hpp>

#include "protocol/base/text.hpp"
#include "protocol/refusal.hpp"
#include "protocol/topic.hpp"
#include "query_layer/operators/rejects.hpp"
#include "query_layer/recovery/series.hpp"

namespace plait::query_layer {
namespace {

/// Half of the registry, and little enough for a list of all to fit a frame.
constexpr std::size_t max_catalog_size = 8 * MiB;

bool reads(const Definition& definition, std::string_view topic) {
  return std::ranges::any_of(definition.sources, [&](const std::string& pattern) {
    return protocol::matches(pattern, topic);
  });
}

}  // namespace

std::string Definition::encode() const {
  return boost::json::serialize(boost::json::object{{"id", id},
                                                    {"sql", sql},
                                                    {"sources", boost::json::value_from(sources)},
                                                    {"into", into},
                                                    {"lateness_ns", time.lateness.count()},
                                                    {"idle_ns", time.idle.count()},
                                                    {"corrections_ns", time.corrections.count()},
                                                    {"on", on},
                                                    {"user", user},
                                                    {"password_at", password_at},
                                                    {"from", from},
                                                    {"edge", edge},
                                                    {"begun", begun}});
}

std::optional<Definition> Definition::decode(const std::string& encoded) {
  try {
    const boost::json::value json = boost::json::parse(encoded);
    const auto text = [&](std::string_view name) {
      return boost::json::value_to<std::string>(json.at(name));
    };
    const auto wait = [&](std::string_view name) {
      return check_wait(Duration(json.at(name).to_number<std::int64_t>()));
    };
    Definition definition{json.at("id").to_number<std::uint64_t>(),
                          text("sql"),
                          boost::json::value_to<std::vector<std::string>>(json.at("sources")),
                          text("into"),
                          {wait("lateness_ns"), wait("idle_ns")},
                          text("on"),
                          text("user"),
                          text("password_at"),
                          text("from")};
    if (json.as_object().contains("corrections_ns"))
      definition.time.corrections = wait("corrections_ns");
    if (json.as_object().contains("edge")) {
      definition.edge = text("edge");
      definition.begun = json.at("begun").as_bool();
    }
    protocol::check_topic(definition.into);
    std::ranges::for_each(definition.sources, protocol::check_pattern);
    return definition;
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

std::string Definition::rejects_topic() const {
  return std::string(rejects_prefix) +
         name.substr(name.starts_with(guest_prefix) ? guest_prefix.size() : 0);
}

qos::Assignment Definition::before_its_first() const {
  const std::uint64_t epoch = begun ? 1 : 0;
  return {.key = qos::whole_key(id), .epoch = epoch, .term = epoch};
}

void check_query_name(std::string_view name) {
  constexpr std::string_view allowed =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.";
  if (name.empty() || name.size() > 128 ||
      name.find_first_not_of(allowed) != std::string_view::npos) {
    throw protocol::InputError(
        fmt::format("{} cannot name a query; use 1 to 128 letters, digits, '-', '_' and '.'",
                    protocol::quote(name)));
  }
}

void Catalog::follow_registry() {
  for (const auto& [name, text] : overlay_.registry().take_changes(query_prefix)) {
    std::optional<Definition> definition = text ? Definition::decode(*text) : std::nullopt;
    if (definition) definition->name = name;
    const auto old = definitions_.find(name);
    if (old == definitions_.end() ? !definition
                                  : definition && old->second.encode() == definition->encode())
      continue;
    definitions_.erase(name);
    if (definition) definitions_.emplace(name, std::move(*definition));
    changed_.insert(name);
  }
}

const Catalog::Definitions& Catalog::all() {
  follow_registry();
  return definitions_;
}

const Definition* Catalog::find(std::string_view name) {
  const auto found = all().find(name);
  return found == definitions_.end() ? nullptr : &found->second;
}

std::set<std::string> Catalog::take_changed() {
  follow_registry();
  return std::exchange(changed_, {});
}

void Catalog::add(const std::string& name, const Definition& definition, WallTime now) {
  follow_registry();
  std::string encoded = definition.encode();
  if (const auto [count, bytes] = overlay_.registry().extent(query_prefix);
      count >= max_queries || bytes + encoded.size() > max_catalog_size) {
    throw protocol::Refusal(
        wire::RefusalCause::limit,
        fmt::format("the overlay has its limit of {} queries, or of {} MiB for their statements",
                    max_queries, max_catalog_size / MiB));
  }
  overlay_.write_registry(std::string(query_prefix) + name, std::move(encoded), now);
}

void Catalog::update(const Definition& definition, WallTime now) {
  overlay_.write_registry(std::string(query_prefix) + definition.name, definition.encode(), now);
}

void Catalog::erase(const std::string& name, WallTime now) {
  overlay_.write_registry(std::string(query_prefix) + name, std::nullopt, now);
}

bool Catalog::is_private(const protocol::Batch& batch) {
  const std::string_view topic = batch.message(batch.present().first()).topic;
  if (!batch.holds_results() || !topic.starts_with(rejects_prefix)) return false;
  const Definition* guest =
      find(fmt::format("{}{}", guest_prefix, topic.substr(rejects_prefix.size())));
  return guest == nullptr ||
         origin_of_results(guest->id) != source_of_results(batch.provenance().publisher()).origin;
}

bool Catalog::is_read(const Definition& definition) {
  return std::ranges::any_of(
      all(), [&](const auto& entry) { return reads(entry.second, definition.into); });
}

std::vector<std::string> Catalog::loop_through(const Definition& definition) {
  struct Reached {
    std::string_view name;
    const Definition* definition;
    std::size_t from;
  };
  std::vector<Reached> reached{{{}, &definition, 0}};
  std::set<const Definition*> seen;
  for (std::size_t at = 0; at < reached.size(); ++at) {
    const std::string& topic = reached[at].definition->into;
    if (at > 0 && reads(definition, topic)) {
      std::vector<std::string> loop;
      for (; at > 0; at = reached[at].from) loop.emplace(loop.begin(), reached[at].name);
      return loop;
    }
    for (const auto& [name, next] : all()) {
      if (reads(next, topic) && seen.insert(&next).second) reached.push_back({name, &next, at});
    }
  }
  return {};
}

}  // namespace plait::query_layer

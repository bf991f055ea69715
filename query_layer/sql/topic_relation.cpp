#include <map>

#include <fmt/format.h>

#include "protocol/base/text.hpp"
#include "query_layer/sql/relation.hpp"
#include "query_layer/sql/spelling.hpp"

namespace plait::query_layer {
namespace {

class TopicRelation final : public Relation {
 public:
  TopicRelation(const protocol::SourceText& source, const TableReference& table)
      : Relation(source), scan_{table.pattern, table.offset} {}

  [[nodiscard]] std::optional<bool> has(const std::string& /*name*/) const override {
    return std::nullopt;
  }

  Column column(const Syntax& field) override {
    const auto [place, fresh] = columns_.try_emplace(field.field, scan_.fields.size() + 1);
    if (fresh) scan_.fields.push_back(field.field);
    return place->second;
  }

  TimeColumn time(const Syntax& expression) override {
    const FilterPtr clock = compile(expression);
    if (clock->fields().empty())
      fail(expression.offset, "expected a field that holds each row's time");
    if (scan_.clock && scan_.clock->text() != clock->text()) {
      fail(expression.offset,
           fmt::format("a topic has one time, and that of {} is already {}",
                       protocol::quote(scan_.pattern), protocol::printable(scan_.clock->text())));
    }
    scan_.clock = clock;
    return {0, {}};
  }

  std::vector<OutputColumn> star(const std::string& /*alias*/, std::size_t /*offset*/) override {
    return {{column({}), alias(), true}};
  }

  bool absorb(const Syntax& condition) override {
    conditions_.push_back(condition);
    return true;
  }

  void read_retained() override { scan_.retained = true; }
  bool take_any_order() override { return scan_.any_order = true; }

  StepPtr finish() override {
    std::string description = "read " + protocol::quote(scan_.pattern, protocol::max_topic_size);
    std::string signature = fmt::format("scan {:?} {}", scan_.pattern, scan_.retained);
    if (const std::optional<Syntax> condition = conjunction_of(std::move(conditions_))) {
      scan_.filter = compile(*condition);
      description += " where " + scan_.filter->text();
      signature += fmt::format(" where {:?}", scan_.filter->text());
    }
    if (scan_.clock) {
      description += (scan_.any_order ? ", ordered by " : ", timed by ") + scan_.clock->text();
      signature += fmt::format(" at {:?} {}", scan_.clock->text(), scan_.any_order);
    }
    for (const protocol::Field& field : scan_.fields) signature += ", " + spell(field);
    const std::size_t width = scan_.fields.size() + 1;
    return make_step(
        {std::move(scan_), {}, width, false, std::move(signature), std::move(description)});
  }

 private:
  [[nodiscard]] FilterPtr compile(const Syntax& expression) const {
    try {
      return protocol::Filter::compile(spell(expression));
    } catch (const protocol::InputError& error) {
      fail(expression.offset, fmt::format("this is too much for a source's {}", error.what()));
    }
  }

  Scan scan_;
  std::map<protocol::Field, Column> columns_;
  std::vector<Syntax> conditions_;
};

}  // namespace

RelationPtr make_topic(const protocol::SourceText& source, const TableReference& table) {
  return std::make_unique<TopicRelation>(source, table);
}

}  // namespace plait::query_layer

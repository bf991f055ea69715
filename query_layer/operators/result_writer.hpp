// Spells a query's result rows as JSON objects.
#pragma once

#include <set>

#include "query_layer/operators/json_text.hpp"
#include "query_layer/sql/plan.hpp"

namespace plait::query_layer {

class ResultWriter {
 public:
  explicit ResultWriter(const std::vector<OutputColumn>& columns);

  /// The text lasts until the next call. It is cut short if it is too large for a payload.
  std::string_view write(std::span<const protocol::Datum> row);

 private:
  void spread(const OutputColumn& column, std::string_view object);

  const std::vector<OutputColumn>& columns_;
  /// Each column's name, quoted and with its colon.
  std::vector<std::string> labels_;
  std::set<std::string, std::less<>> named_;
  /// The names that spread columns have brought to this row.
  std::set<std::string, std::less<>> brought_;
  std::unique_ptr<protocol::JsonDocument> document_;
  std::string text_;
};

}  // namespace plait::query_layer

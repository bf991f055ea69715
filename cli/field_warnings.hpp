// Says which fields a query names that no row has had, and which payloads it cannot read.
#pragma once

#include <boost/json/value.hpp>

#include "query_layer/sql/plan.hpp"
#include "routing/fields/field_survey.hpp"

namespace plait::cli {

/// The sentences for one query of a broker's report.
std::vector<std::string> field_warnings(const boost::json::value& query);

/// For a query that is asked again and again: gives each of its warnings once.
class NewFieldWarnings {
 public:
  std::vector<std::string> of(const boost::json::value& query);

 private:
  bool told_unknown_ = false;
  bool told_unreadable_ = false;
};

/// For a query over a file, which stands in for every topic.
class FileFields {
 public:
  explicit FileFields(const query_layer::Step& plan);

  void observe(const protocol::MessageView& row);
  /// Names the fields that no row has had on standard error, unless it has done so.
  void tell_unknown();
  /// The same for a pipe that is waited for and may never end, once it has had time to fill.
  void tell_unknown_if_due();

 private:
  routing::FieldSurvey survey_;
  protocol::FieldReader fields_;
  Instant due_ = never;
  bool told_ = false;
};

}  // namespace plait::cli

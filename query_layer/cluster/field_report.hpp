// The findings of field checks as people and programs get them: in a FieldNotice, and in the
// members `unknown_fields` and `unreadable_payloads` of a query's report.
#pragma once

#include <boost/json/object.hpp>

#include "query_layer/sql/plan.hpp"
#include "routing/fields/field_check.hpp"

namespace plait::query_layer {

/// What a scan reads, in its columns, its filter and its clock.
std::vector<protocol::Field> fields_read_by(const Scan& scan);

/// It has no unknown fields unless the findings are `readable`.
wire::FieldNoticeT notice_of(const routing::FieldCheck& check,
                             const routing::FieldFindings& findings);

/// Adds the notice of one more scan. The first call makes both members.
void add_to_report(boost::json::object& report, const wire::FieldNoticeT& notice);
/// What a report says. Members that are absent or malformed say nothing.
wire::FieldNoticeT notice_in(const boost::json::object& report);

}  // namespace plait::query_layer

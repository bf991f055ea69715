// A SELECT as it was written, with names not yet looked up.
#pragma once

#include <memory>

#include "protocol/base/limits.hpp"
#include "protocol/expression/error.hpp"
#include "protocol/expression/syntax.hpp"

namespace plait::query_layer {

using protocol::Syntax;

/// Topics and subqueries together.
inline constexpr std::size_t max_tables = 32;
/// Of one list: of columns, of groups or of sort keys.
inline constexpr std::size_t max_list_size = 1000;

struct Statement;

struct SelectItem {
  /// For a star, only its offset.
  Syntax expression;
  /// For a star: the alias before it, if any.
  std::string name;
  bool star = false;
};

struct TableReference {
  std::size_t offset = 0;
  std::string pattern;
  std::unique_ptr<Statement> subquery;
  std::string alias;
  /// FOR SYSTEM_TIME AS OF.
  std::optional<Syntax> as_of;
};

struct JoinClause {
  std::size_t offset = 0;
  bool outer = false;
  TableReference table;
  Syntax condition;
};

struct SortItem {
  Syntax expression;
  bool descending = false;
  bool nulls_first = true;
};

struct Statement {
  std::vector<SelectItem> items;
  TableReference from;
  std::vector<JoinClause> joins;
  std::optional<Syntax> where;
  std::vector<Syntax> groups;
  /// The last of the groups is the window of a TABLE(...) in FROM.
  bool window_in_from = false;
  std::optional<Syntax> having;
  std::vector<SortItem> order;
  std::optional<std::size_t> limit;
  /// Of ORDER BY, or else of LIMIT.
  std::size_t order_offset = 0;
};

/// Throws ExpressionError.
Statement parse_statement(const protocol::SourceText& source);

}  // namespace plait::query_layer

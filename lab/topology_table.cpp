// A table of measured round trips. A row gives half its round trip to its own direction, and to the
// other as well unless that has a row too.
#include <charconv>
#include <cmath>
#include <map>

#include <boost/algorithm/string/predicate.hpp>
#include <fmt/format.h>

#include "lab/topology_readers.hpp"
#include "protocol/base/errors.hpp"
#include "protocol/base/text.hpp"
#include "records/table_reader.hpp"

namespace plait::lab {
namespace {

class RoundTripTable {
 public:
  explicit RoundTripTable(const std::filesystem::path& file) : table_(file) {}

  Topology read() {
    if (table_.columns().empty()) return {};
    from_ = column({"from", "source", "src"});
    to_ = column({"to", "destination", "dst"});
    rtt_ = column({"rtt_ms", "rtt ms", "rtt (ms)", "rtt-ms"});
    const std::optional<std::size_t> slice = find_column({"t"});
    while (const std::optional<records::Row> row = table_.next()) {
      try {
        if (slice) check_slice(records::trimmed(row->cells[*slice]));
        add(*row);
      } catch (const protocol::InputError& error) {
        table_.refuse(*row, error.what());
      }
    }
    if (ambiguous_ && !decimal_comma_) {
      table_.refuse(*ambiguous_,
                    fmt::format("{} could be a fraction or thousands; write it with a decimal "
                                "point, or with no mark",
                                protocol::quote(ambiguous_->cells[rtt_])));
    }
    return std::move(topology_);
  }

 private:
  using Names = std::initializer_list<std::string_view>;

  struct Listed {
    std::size_t link;
    std::size_t line;
    Duration delay;
  };

  [[nodiscard]] std::optional<std::size_t> find_column(Names names) const {
    for (const std::string_view name : names) {
      for (std::size_t i = 0; i < table_.columns().size(); ++i) {
        if (boost::iequals(table_.columns()[i], name)) return i;
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] std::size_t column(Names names) const {
    const std::optional<std::size_t> found = find_column(names);
    return found ? *found : table_.column(*names.begin());
  }

  void check_slice(std::string_view slice) {
    if (!slice_) slice_ = slice;
    if (*slice_ == slice) return;
    throw protocol::InputError(
        fmt::format("column t holds several time slices, {} and {}, but a topology is one moment; "
                    "keep the rows of one slice",
                    protocol::quote(*slice_), protocol::quote(slice)));
  }

  Duration one_way_delay(const records::Row& row) {
    std::string cell(records::trimmed(row.cells[rtt_]));
    if (const std::size_t comma = cell.find(','); comma != std::string::npos) {
      decimal_comma_ = decimal_comma_ || !records::read_number(cell).with_point;
      if (!ambiguous_) ambiguous_ = row;
      cell[comma] = '.';
    }
    constexpr double most = protocol::to_millis(2 * max_delay);
    double millis = -1;
    const char* const end = cell.data() + cell.size();
    if (std::from_chars(cell.data(), end, millis).ptr == end && millis >= 0 && millis <= most) {
      return Duration(std::llround(millis * 1e6 / 2));
    }
    throw protocol::InputError(fmt::format(
        "rtt_ms is {}; expected a number from 0 to {}, or no row where there is no link",
        protocol::quote(row.cells[rtt_]), most));
  }

  void add(const records::Row& row) {
    const std::string from = site_name(row.cells[from_]);
    const std::string to = site_name(row.cells[to_]);
    add_site(topology_, from);
    add_site(topology_, to);
    // The diagonal of a matrix.
    if (from == to) return;
    const Duration delay = one_way_delay(row);
    if (const auto same = listed_.find({from, to}); same != listed_.end()) {
      if (same->second.delay == delay) return;
      throw protocol::InputError(fmt::format("{} to {} has another round trip on line {}; keep one",
                                             from, to, same->second.line));
    }
    const auto opposite = listed_.find({to, from});
    const std::size_t link =
        opposite == listed_.end() ? topology_.links.size() : opposite->second.link;
    if (link == topology_.links.size()) topology_.links.push_back({from, to, delay});
    topology_.links[link].backward.delay = delay;
    listed_[{from, to}] = {link, row.line, delay};
  }

  records::TableReader table_;
  std::size_t from_ = 0;
  std::size_t to_ = 0;
  std::size_t rtt_ = 0;
  std::optional<std::string> slice_;
  /// The first row with a comma in its number, and whether any shows it to be the decimal mark.
  std::optional<records::Row> ambiguous_;
  bool decimal_comma_ = false;
  std::map<std::pair<std::string, std::string>, Listed> listed_;
  Topology topology_;
};

}  // namespace

Topology read_topology_table(const std::filesystem::path& file) {
  return RoundTripTable(file).read();
}

}  // namespace plait::lab

#include "protocol/expression/time_text.hpp"

#include <array>
#include <span>

#include "protocol/base/characters.hpp"

namespace plait::protocol {
namespace {

using namespace std::chrono_literals;

constexpr auto month_names =
    std::to_array<std::string_view>({"January", "February", "March", "April", "May", "June", "July",
                                     "August", "September", "October", "November", "December"});
constexpr auto weekday_names = std::to_array<std::string_view>(
    {"Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"});
constexpr auto utc_names = std::to_array<std::string_view>({"Z", "UTC", "GMT", "UT"});
/// RFC 5322, section 4.3. In other kinds of date these letters also stand for other zones.
constexpr auto mail_zones =
    std::to_array<std::pair<std::string_view, std::chrono::hours>>({{"EDT", -4h},
                                                                    {"EST", -5h},
                                                                    {"CDT", -5h},
                                                                    {"CST", -6h},
                                                                    {"MDT", -6h},
                                                                    {"MST", -7h},
                                                                    {"PDT", -7h},
                                                                    {"PST", -8h}});

/// Every row's time passes through here, and a parser on streams would cost more than all the rest
/// of a query.
class TimeText {
 public:
  explicit TimeText(std::string_view text) : rest_(text) {}

  std::optional<SpelledTime> read() {
    if (digits_ahead() >= 4) {
      year_first();
    } else {
      const bool weekday = name_among(weekday_names) != 0;
      if (weekday) gap();
      digits_ahead() > 0 ? day_first(weekday) : month_first();
    }
    if (!sound_ || !rest_.empty()) return std::nullopt;
    const std::chrono::year_month_day date = std::chrono::year(year_) / month_ / day_;
    if (!date.ok()) return std::nullopt;
    return SpelledTime{std::chrono::sys_days(date) + clock_, nanos_};
  }

 private:
  /// 2024-03-05T10:20:30Z, 2024/3/5 10:20 or 20240305T102030Z.
  void year_first() {
    year_ = digits(4, 4, 9999);
    if (accept("-/")) {
      // A part number such as 4711-1-2 is no date.
      const int width = year_ >= 1900 && year_ < 2200 ? 1 : 2;
      month_ = digits(width, 2, 12);
      expect("-/");
      day_ = digits(width, 2, 31);
      if (!accept("Tt ")) return;
    } else {
      month_ = digits(2, 2, 12);
      day_ = digits(2, 2, 31);
      expect("Tt");
    }
    if (!sound_) return;
    time_of_day();
    zone(false);
  }

  /// 05 Mar 2024 10:20:30 GMT, 05-Mar-24 10:20:30 GMT or 05/Mar/2024:10:20:30 +0000.
  void day_first(bool after_weekday) {
    day_ = digits(1, 2, 31);
    expect(" -/");
    if (!sound_ || !month()) return;
    expect(" -/");
    if (after_weekday && digits_ahead() == 2) {
      year_ = digits(2, 2, 99);
      year_ += year_ < 70 ? 2000 : 1900;
    } else {
      year_ = digits(4, 4, 9999);
    }
    if (rest_.empty()) return;
    if (!accept(":")) gap();
    time_of_day();
    zone(after_weekday);
  }

  /// Mar 5, 2024 10:20:30 AM or Mar  5 10:20:30 2024.
  void month_first() {
    if (!month()) return;
    gap();
    day_ = digits(1, 2, 31);
    gap();
    if (digits_ahead() == 4) {
      year_ = digits(4, 4, 9999);
      if (rest_.empty()) return;
      gap();
    } else {
      const std::size_t blank = rest_.rfind(' ');
      TimeText year(blank == std::string_view::npos ? "" : rest_.substr(blank + 1));
      year_ = year.digits(4, 4, 9999);
      sound_ = sound_ && year.sound_ && year.rest_.empty();
      rest_ = rest_.substr(0, blank);
    }
    time_of_day();
    zone(false);
  }

  bool month() {
    month_ = name_among(month_names);
    sound_ = sound_ && month_ != 0;
    return sound_;
  }

  void time_of_day() {
    const bool basic = digits_ahead() >= 4;
    int hour = digits(1, 2, 23);
    if (!basic) expect(":");
    clock_ = 1min * digits(2, 2, 59);
    if (basic ? digits_ahead() > 0 : accept(":")) {
      clock_ += 1s * digits(2, 2, 60);
      if (accept(".,")) fraction();
    }
    accept(" ");
    if (const bool afternoon = accept_word("PM"); afternoon || accept_word("AM")) {
      sound_ = sound_ && hour >= 1 && hour <= 12;
      hour = (hour % 12) + (afternoon ? 12 : 0);
      accept(" ");
    }
    clock_ += 1h * hour;
  }

  void fraction() {
    int nanos = 0;
    int weight = 100'000'000;
    do {
      nanos += weight * digits(1, 1, 9);
      weight /= 10;
    } while (!rest_.empty() && is_ascii_digit(rest_[0]));
    clock_ += Micros(nanos / 1000);
    nanos_ = nanos % 1000;
  }

  void zone(bool of_mail) {
    if (rest_.empty() || rest_ == "Z") {
      rest_ = {};
      return;
    }
    for (const auto& [name, offset] : mail_zones) {
      if (of_mail && accept_word(name)) {
        clock_ -= offset;
        return;
      }
    }
    const bool utc = std::ranges::any_of(utc_names, [&](auto name) { return accept_word(name); });
    const int sign = rest_.starts_with('-') ? -1 : 1;
    if (accept("+-")) {
      Micros offset = 1h * digits(utc ? 1 : 2, 2, 23);
      if (accept(":") || digits_ahead() > 0) offset += 1min * digits(2, 2, 59);
      clock_ -= sign * offset;
    } else if (!utc) {
      return;
    }
    // Go, Java and JavaScript add the zone's name to its offset.
    const bool spaced = accept(" ");
    if ((rest_.starts_with('(') && rest_.ends_with(')')) ||
        (rest_.starts_with('[') && rest_.ends_with(']')) || (spaced && !utc && word() == rest_)) {
      rest_ = {};
    }
  }

  /// Takes a name or its first three letters, and gives its place from 1; else 0.
  int name_among(std::span<const std::string_view> names) {
    const std::string_view next = word();
    for (std::size_t at = 0; at < names.size() && next.size() >= 3; ++at) {
      if (equal_ignoring_case(next, next.size() == 3 ? names[at].substr(0, 3) : names[at])) {
        rest_.remove_prefix(next.size());
        return static_cast<int>(at) + 1;
      }
    }
    return 0;
  }

  [[nodiscard]] std::string_view word() const {
    const auto is_letter = [](char c) { return ascii_upper(c) != ascii_lower(c); };
    return {rest_.begin(), std::ranges::find_if_not(rest_, is_letter)};
  }

  bool accept_word(std::string_view wanted) {
    if (rest_.size() < wanted.size() || !equal_ignoring_case(word(), wanted)) return false;
    rest_.remove_prefix(wanted.size());
    return true;
  }

  /// One or two blanks, perhaps after a comma.
  void gap() {
    accept(",");
    expect(" ");
    accept(" ");
  }

  bool accept(std::string_view choices) {
    if (rest_.empty() || std::ranges::count(choices, rest_[0]) == 0) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void expect(std::string_view choices) { sound_ = accept(choices) && sound_; }

  [[nodiscard]] std::size_t digits_ahead() const {
    std::size_t count = 0;
    while (count < rest_.size() && is_ascii_digit(rest_[count])) ++count;
    return count;
  }

  int digits(int fewest, int most, int greatest) {
    int number = 0;
    int count = 0;
    for (; count < most && !rest_.empty() && is_ascii_digit(rest_[0]); ++count) {
      number = (number * 10) + (rest_[0] - '0');
      rest_.remove_prefix(1);
    }
    sound_ = sound_ && count >= fewest && number <= greatest;
    return number;
  }

  std::string_view rest_;
  bool sound_ = true;
  int year_ = 0;
  int month_ = 0;
  int day_ = 0;
  /// Since the date's midnight in UTC.
  Micros clock_{};
  int nanos_ = 0;
};

}  // namespace

std::optional<SpelledTime> spelled_time(std::string_view text) {
  return may_spell_time(text) ? TimeText(without_blanks(text)).read() : std::nullopt;
}

}  // namespace plait::protocol

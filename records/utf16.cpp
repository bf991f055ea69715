#include "records/utf16.hpp"

#include <iterator>

#include <boost/locale/utf.hpp>

namespace plait::records {

std::optional<Utf16Decoder> Utf16Decoder::for_start(std::string_view input) {
  const bool big_endian = input.starts_with("\xFE\xFF");
  if (!big_endian && !input.starts_with("\xFF\xFE")) return std::nullopt;
  return Utf16Decoder(big_endian);
}

void Utf16Decoder::decode(std::string_view bytes, bool last, std::string& text) {
  namespace utf = boost::locale::utf;
  constexpr char not_utf8 = '\xFF';
  undecoded_ += bytes;
  std::u16string units(undecoded_.size() / 2, u'\0');
  for (std::size_t at = 0; at < units.size(); ++at) {
    const auto first = static_cast<unsigned char>(undecoded_[2 * at]);
    const auto second = static_cast<unsigned char>(undecoded_[2 * at + 1]);
    units[at] = static_cast<char16_t>(big_endian_ ? first * 256 + second : second * 256 + first);
  }
  auto done = units.cbegin();
  while (done != units.cend()) {
    auto next = done;
    const utf::code_point point = utf::utf_traits<char16_t>::decode(next, units.cend());
    if (point == utf::incomplete) break;
    if (point == utf::illegal) {
      text += not_utf8;
      ++done;
    } else {
      utf::utf_traits<char>::encode(point, std::back_inserter(text));
      done = next;
    }
  }
  undecoded_.erase(0, 2 * static_cast<std::size_t>(done - units.cbegin()));
  if (last && !undecoded_.empty()) text += not_utf8;
}

}  // namespace plait::records

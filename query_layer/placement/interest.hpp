// The substreams that a vertex reads: a bit set that stores only its words that are not zero, since
// a query reads few of all the substreams and a coarse vertex reads many.
#pragma once

#include <bit>
#include <cstdint>
#include <vector>

namespace plait::query_layer::placement {

class Interest {
 public:
  struct Word {
    std::uint32_t index;
    std::uint64_t bits;
  };
  static constexpr std::uint32_t word_bits = 64;

  Interest() = default;
  /// The words ascend by index.
  explicit Interest(std::vector<Word> words) : words_(std::move(words)) {}

  /// No earlier member may be greater.
  void append(std::uint32_t member) {
    if (words_.empty() || words_.back().index != member / word_bits)
      words_.push_back({member / word_bits, 0});
    words_.back().bits |= std::uint64_t{1} << (member % word_bits);
  }

  [[nodiscard]] const std::vector<Word>& words() const { return words_; }

  /// In ascending order.
  template <class Visit>
  void for_each(Visit visit) const {
    for (const Word& word : words_) each_bit(word, visit);
  }

  template <class Visit>
  void for_each_common(const Interest& other, Visit visit) const {
    auto theirs = other.words_.begin();
    for (const Word& word : words_) {
      while (theirs != other.words_.end() && theirs->index < word.index) ++theirs;
      if (theirs == other.words_.end()) return;
      if (theirs->index == word.index) each_bit({word.index, word.bits & theirs->bits}, visit);
    }
  }

  friend Interest operator|(const Interest& a, const Interest& b) {
    std::vector<Word> both;
    auto theirs = b.words_.begin();
    for (Word word : a.words_) {
      while (theirs != b.words_.end() && theirs->index < word.index) both.push_back(*theirs++);
      if (theirs != b.words_.end() && theirs->index == word.index) word.bits |= (theirs++)->bits;
      both.push_back(word);
    }
    both.insert(both.end(), theirs, b.words_.end());
    return Interest(std::move(both));
  }

 private:
  template <class Visit>
  static void each_bit(Word word, Visit& visit) {
    for (; word.bits != 0; word.bits &= word.bits - 1)
      visit((word.index * word_bits) + static_cast<std::uint32_t>(std::countr_zero(word.bits)));
  }

  std::vector<Word> words_;
};

}  // namespace plait::query_layer::placement

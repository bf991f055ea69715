// Letters between brokers. Those from one run to another arrive once and in order, over whatever
// path there is, for as long as both run and neither has given the other up. They take turns with
// the traffic that has no budget. Whoever sends much has to watch the backlog.
#pragma once

#include "broker/queries/services.hpp"
#include "query_layer/recovery/seat.hpp"

namespace plait::broker::queries {

using letters::Holder;

class Post {
 public:
  struct Arrived {
    /// A memo has no run.
    Holder from;
    letters::LetterT letter;
  };

  explicit Post(const Services& services) : services_(services) {}

  /// `Content` is one of the types of letters::Content. It may be for this broker.
  template <class Content>
  void send(const Holder& to, Content content) {
    send_letter(to, letter_of(std::move(content)));
  }
  /// For one that is small, should not wait, and may be lost.
  template <class Content>
  void send_memo(BrokerId to, Content content) {
    send_memo_letter(to, letter_of(std::move(content)));
  }
  /// The bytes that have not been receipted.
  [[nodiscard]] std::size_t backlog(const Holder& to) const;

  /// Each throws WireError.
  void handle_post(wire::PostT& post, ByteView bytes, Instant now);
  void handle_note(const wire::RoutedT& routed, Instant now);
  std::vector<Arrived> take() { return std::exchange(arrived_, {}); }

  /// Sends what has been written. Call it late in every turn.
  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const;

 private:
  struct Outgoing {
    std::uint32_t stream;
    std::uint32_t round = 0;
    /// From `base` on. What is below `received` goes from time to time.
    Bytes bytes{};
    std::uint64_t base = 0;
    std::uint64_t received = 0;
    std::uint64_t sent = 0;
    routing::Path path{};
    Instant ask_at = never;
    Duration patience{};

    [[nodiscard]] std::uint64_t end() const { return base + bytes.size(); }
  };
  struct Incoming {
    wire::ReceiptT receipt{};
    /// The start of a letter.
    Bytes partial{};
    routing::Path way_back{};
    std::size_t unreceipted = 0;
    Instant receipt_at = never;
  };

  template <class Content>
  static letters::LetterT letter_of(Content content) {
    letters::LetterT letter;
    letter.content.Set(std::move(content));
    return letter;
  }
  void send_letter(const Holder& to, letters::LetterT letter);
  void send_memo_letter(BrokerId to, letters::LetterT letter);
  void read_letters(const Holder& from, Bytes& partial);
  void transmit(const Holder& to, Outgoing& out, Instant now);

  const Services& services_;
  std::map<Holder, Outgoing> outgoing_;
  std::map<Holder, Incoming> incoming_;
  std::vector<Arrived> arrived_;
  std::uint32_t streams_ = 0;
  std::uint64_t routes_ = 0;
};

}  // namespace plait::broker::queries

// The one account of a broker's memory. Queues charge it for what they hold, and a batch that many
// of them share counts once. Everything else, such as sessions, retained messages and the state of
// queries, is known from the shell's measurements, which the charges bridge.
//
// The account only says how full it is. Each level has its own remedy, and the gentler come first.
#pragma once

#include <utility>

#include "protocol/batch.hpp"

namespace plait::qos {

class Memory {
 public:
  /// Lasts for as long as a queue holds an item.
  class Charge {
   public:
    Charge() = default;
    /// For `own` bytes, and for the batch if there is one.
    Charge(Memory& memory, protocol::BatchPtr batch, std::size_t own)
        : memory_(&memory), batch_(std::move(batch)), own_(own) {
      memory.charged_ += own + (batch_ && batch_->charges()++ == 0 ? batch_->footprint() : 0);
    }
    Charge(Charge&& other) noexcept { swap(other); }
    Charge& operator=(Charge&& other) noexcept {
      Charge(std::move(other)).swap(*this);
      return *this;
    }
    ~Charge() {
      if (memory_ == nullptr) return;
      memory_->charged_ -= own_ + (batch_ && --batch_->charges() == 0 ? batch_->footprint() : 0);
    }

   private:
    void swap(Charge& other) noexcept {
      std::swap(memory_, other.memory_);
      batch_.swap(other.batch_);
      std::swap(own_, other.own_);
    }

    Memory* memory_ = nullptr;
    protocol::BatchPtr batch_;
    std::size_t own_ = 0;
  };

  explicit Memory(std::size_t limit) : limit_(limit) {}
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;

  /// The whole broker has this many bytes now.
  void handle_measurement(std::size_t bytes) { rest_ = bytes - std::min(bytes, charged_); }

  [[nodiscard]] std::size_t limit() const { return limit_; }
  [[nodiscard]] std::size_t used() const { return charged_ + rest_; }

  /// Backlogs stop growing: they go to the store, and their publishers wait.
  [[nodiscard]] bool tight() const { return used() >= limit_ / 8 * 5; }
  /// The largest idle backlogs become gaps.
  [[nodiscard]] bool crowded() const { return used() >= limit_ / 8 * 7; }
  /// Whatever would take more for good is refused, and the largest query fails.
  [[nodiscard]] bool full() const { return used() >= limit_; }
  /// So are connections, which an operator needs to put things right.
  [[nodiscard]] bool overdrawn() const { return used() >= limit_ + limit_ / 16; }

 private:
  std::size_t limit_;
  std::size_t charged_ = 0;
  std::size_t rest_ = 0;
};

}  // namespace plait::qos

#include "broker/store/page_store.hpp"

#include "broker/store/session_keys.hpp"

namespace plait::broker::store {
namespace {

/// Durable publishers wait for the same commits.
constexpr std::size_t max_writing = 2 * MiB;
constexpr std::size_t max_reading = 4;
constexpr std::size_t erasures_per_save = 32;

}  // namespace

PageStore::PageStore(Storage& storage, protocol::Random& random)
    : storage_(storage), random_(random) {
  for (const auto& [key, value] : storage.take_saved(spill_prefix))
    unclaimed_.insert(numbers_in<1>(key)[0]);
}

bool PageStore::has_room() const {
  return present() && !storage_.full() && ledger_->bytes + max_writing < storage_.free();
}

bool PageStore::busy() const {
  return writing_ >= max_writing;
}

qos::PagePtr PageStore::adopt(std::uint64_t key, std::size_t size) {
  unclaimed_.erase(key);
  ledger_->bytes += size;
  return {new qos::Page{key, size}, [ledger = ledger_](const qos::Page* page) {
            ledger->bytes -= page->size;
            ledger->garbage.push_back(page->key);
            delete page;
          }};
}

void PageStore::handle_restored() {
  std::ranges::copy(std::exchange(unclaimed_, {}), std::back_inserter(ledger_->garbage));
}

qos::PagePtr PageStore::write(Bytes content) {
  qos::PagePtr page = adopt(random_.next(), content.size());
  page->unsaved = content;
  writing_ += page->size;
  storage_.put(key_of(spill_prefix, page->key), std::move(content));
  storage_.when_saved(
      [this, size = page->size, weak = std::weak_ptr(page)](const std::string& failure) {
        writing_ -= size;
        if (const qos::PagePtr saved = weak.lock(); saved && failure.empty())
          Bytes().swap(saved->unsaved);
      });
  return page;
}

bool PageStore::can_read(const qos::Page& page) const {
  return !page.reading && reading_ < max_reading;
}

void PageStore::read(const qos::PagePtr& page, WasRead done, Instant now) {
  if (!can_read(*page)) return;
  if (!page->unsaved.empty()) {
    // The caller's reference may go with the call.
    const qos::PagePtr held = page;  // NOLINT(performance-unnecessary-copy-initialization)
    return done(*held, held->unsaved, now);
  }
  page->reading = true;
  ++reading_;
  storage_.look_up(key_of(spill_prefix, page->key),
                   [this, weak = std::weak_ptr(page), done = std::move(done)](
                       std::optional<Bytes> content, Instant then) {
                     --reading_;
                     if (const qos::PagePtr wanted = weak.lock()) {
                       wanted->reading = false;
                       done(*wanted, std::move(content).value_or(""), then);
                     }
                   });
}

void PageStore::save() {
  std::deque<std::uint64_t>& garbage = ledger_->garbage;
  for (std::size_t erased = 0; erased < erasures_per_save && !garbage.empty(); ++erased) {
    storage_.put(key_of(spill_prefix, garbage.front()), std::nullopt);
    garbage.pop_front();
  }
}

}  // namespace plait::broker::store

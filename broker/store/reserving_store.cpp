#include "broker/store/reserving_store.hpp"

#include <boost/endian/conversion.hpp>
#include <fmt/format.h>

namespace plait::broker::store {
namespace {

/// The most that is punched at a time, so that publishes are not held up for long.
constexpr std::size_t max_punched = 256 * MiB;

std::size_t excess(std::size_t amount, std::size_t over) {
  return amount - std::min(amount, over);
}

/// In the file's header, counted in 32-bit words.
constexpr std::size_t first_trunk_word = 8;
constexpr std::size_t free_count_word = 9;

std::vector<std::uint32_t> words_of_page(const OpenFile& file, std::size_t page_size,
                                         std::size_t page) {
  std::vector<std::uint32_t> words(page_size / 4);
  const ssize_t got = ::pread(file.descriptor(), words.data(), page_size,
                              static_cast<off_t>((page - 1) * page_size));
  if (std::cmp_not_equal(got, page_size)) throw std::runtime_error("a free page cannot be read");
  for (std::uint32_t& word : words) boost::endian::big_to_native_inplace(word);
  return words;
}

enum class Punched : std::uint8_t { all, some, unsupported };

/// Gives about `limit` bytes of free pages back to the file system by punching holes. Unlike a
/// vacuum, that moves no data, needs no room, and works without `auto_vacuum`. It rests on "The
/// Freelist" in SQLite's file format: leaf pages hold no information. The write-ahead log must have
/// been checkpointed whole, so that the file is up to date and no reader sees an older state.
Punched punch_free_pages(const OpenFile& database, std::size_t page_size, std::size_t limit) {
  const std::vector<std::uint32_t> header = words_of_page(database, page_size, 1);
  std::size_t left = header[free_count_word];
  std::size_t punched = 0;
  for (std::uint32_t trunk = header[first_trunk_word]; trunk != 0;) {
    if (punched >= limit) return Punched::some;
    // A trunk has the next trunk's number, a count, and the numbers of that many leaves.
    const std::vector<std::uint32_t> words = words_of_page(database, page_size, trunk);
    const std::size_t count = words[1];
    if (count >= left || count > words.size() - 2)
      throw std::runtime_error("the list of free pages is damaged");
    left -= count + 1;
    trunk = words[0];
    std::vector<std::uint32_t> leaves(words.data() + 2, words.data() + 2 + count);
    std::ranges::sort(leaves);
    for (std::size_t first = 0, end = 1; first < count; first = end++) {
      while (end < count && leaves[end] == leaves[end - 1] + 1) ++end;
      const auto start = static_cast<off_t>((leaves[first] - 1) * page_size);
      const auto length = static_cast<off_t>((end - first) * page_size);
      const off_t data = ::lseek(database.descriptor(), start, SEEK_DATA);
      if (data < 0 || data >= start + length) continue;
      const std::size_t before = database.allocated();
      if (::fallocate(database.descriptor(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, start,
                      length) != 0) {
        return errno == EOPNOTSUPP ? Punched::unsupported : Punched::some;
      }
      punched += before - std::min(before, database.allocated());
    }
  }
  return Punched::all;
}

}  // namespace

ReservingStore::ReservingStore(Database opened, Reserve reserve)
    : SqliteStore(std::move(opened)),
      reserve_(std::move(reserve)),
      file_(sqlite3_db_filename(database().handle(), "main"), O_RDWR),
      page_size_(static_cast<std::size_t>(database().number("PRAGMA page_size"))),
      pages_(count_pages()),
      unreturned_(std::min(pages_.free, excess(file_.allocated(), pages_.used))) {
  database().execute(fmt::format("PRAGMA journal_size_limit = {}", reserve_.size()));
  // The hook takes the place of SQLite's automatic checkpoints.
  sqlite3_wal_hook(
      database().handle(),
      [](void* logged, sqlite3* /*database*/, const char* /*name*/, int pages) {
        *static_cast<int*>(logged) = pages;
        return SQLITE_OK;
      },
      &logged_pages_);
  checkpoint();
  reserve_.refill();
}

ReservingStore::Pages ReservingStore::count_pages() {
  const auto all = static_cast<std::size_t>(database().number("PRAGMA page_count"));
  const auto free = static_cast<std::size_t>(database().number("PRAGMA freelist_count"));
  return {(all - free) * page_size_, free * page_size_};
}

void ReservingStore::commit(Commit& commit) {
  const std::size_t size = commit.size();
  Pages after = pages_;
  try {
    if (commit.may_use_reserve()) {
      commit_from_reserve(commit, size, after);
    } else {
      if (!fits(size)) throw NoRoom();
      commit_if(commit, trim_allowance(), [&] { after = count_pages(); });
    }
  } catch (const SqliteError& error) {
    if (!error.may_be_full()) throw;
    // The failed attempt has left the write-ahead log as long as it could get.
    make_room();
    throw NoRoom(error.what());
  }
  unreturned_ = excess(unreturned_ + after.free, pages_.free);
  pages_ = after;
  // So the reserve can always take a checkpoint, and a restart has little to replay.
  if (logged() >= reserve_.size() / 2) checkpoint();
}

void ReservingStore::commit_from_reserve(Commit& commit, std::size_t size, Pages& after) {
  const bool tight = !fits(size);
  const std::size_t available = reserve_.free() + reserve_.held();
  if (tight && size > available) throw NoRoom();
  const std::size_t max_growth = excess(available, logged() + reserve_.size() / 4) + reusable();
  const auto approve = [&] {
    after = count_pages();
    if (tight && excess(after.used, pages_.used) > max_growth) throw NoRoom();
  };
  // The reserve is let go bit by bit, as another program may take whatever is free.
  for (std::size_t allowance = trim_allowance();;) {
    try {
      return commit_if(commit, allowance, approve);
    } catch (const SqliteError& error) {
      if (!error.may_be_full()) throw;
      if (reserve_.release(std::max(size, reserve_.size() / 8))) continue;
      if (commit.trims.empty() || allowance == 1) throw;
      allowance = std::max<std::size_t>(allowance / 16, 1);
    }
  }
}

std::size_t ReservingStore::trim_allowance() const {
  return std::clamp(reserve_.free() / 4, reserve_.size() / 8, Trimming::largest_slice);
}

bool ReservingStore::fits(std::size_t size) {
  // With a least size, the store is either full or not for all ordinary messages.
  const std::size_t written = std::max(size + size / 8, reserve_.size() / 8);
  const auto enough = [&] {
    return reserve_.refill() && reserve_.free() >= written + excess(written + logged(), reusable());
  };
  if (enough()) return true;
  make_room();
  return enough();
}

void ReservingStore::make_room() {
  if (checkpoint()) {
    std::error_code missing;
    const char* log = sqlite3_filename_wal(sqlite3_db_filename(database().handle(), "main"));
    // A short log is kept, for small commits to be written over.
    if (std::filesystem::file_size(log, missing) > reserve_.size() / 8) database().empty_log();
    if (unreturned_ > 0 && can_punch_) {
      const Punched punched = punch_free_pages(file_, page_size_, max_punched);
      can_punch_ = punched != Punched::unsupported;
      if (punched != Punched::some) unreturned_ = 0;
    }
  }
  reserve_.refill();
}

bool ReservingStore::checkpoint() {
  int frames = 0;
  int copied = 0;
  int status = SQLITE_OK;
  do {
    status = sqlite3_wal_checkpoint_v2(database().handle(), "main", SQLITE_CHECKPOINT_PASSIVE,
                                       &frames, &copied);
  } while (means_full(status) && reserve_.release(reserve_.size() / 8));
  if (status == SQLITE_OK) logged_pages_ = frames - copied;
  return status == SQLITE_OK && logged_pages_ == 0;
}

bool ReservingStore::is_hollow() const {
  return pages_.used <= reserve_.size() / 4 &&
         pages_.free >= std::max(3 * pages_.used, reserve_.size() / 2);
}

Room ReservingStore::room() {
  return {fits(0), has_waste() || is_hollow(), reserve_.free()};
}

void ReservingStore::give_back() {
  const bool rebuilds = is_hollow() && fits(pages_.used);
  if (rebuilds) {
    database().execute("VACUUM");
    pages_ = count_pages();
    unreturned_ = 0;
  }
  if (rebuilds || has_waste()) make_room();
}

}  // namespace plait::broker::store

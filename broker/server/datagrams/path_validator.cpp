#include "broker/server/datagrams/path_validator.hpp"

#include <openssl/rand.h>

#include "broker/server/security/openssl.hpp"

namespace plait::broker::server {
namespace {

constexpr std::size_t max_candidates = 4;
/// A challenge may be lost, so a candidate's later datagrams draw it again, at most this often.
constexpr Duration challenge_interval = 10ms;

PathValidator::Token random_token() {
  PathValidator::Token token{};
  openssl::must(RAND_bytes(reinterpret_cast<unsigned char*>(&token), sizeof token) == 1);
  return token;
}

}  // namespace

void PathValidator::handle_datagram(const Incoming& datagram, std::uint64_t sequence) {
  newest_sequence_ = std::max(newest_sequence_, sequence);
  if (datagram.path == proven_) {
    proven_sequence_ = std::max(proven_sequence_, sequence);
    return;
  }
  auto candidate = std::ranges::find(candidates_, datagram.path, &Candidate::path);
  if (candidate == candidates_.end()) {
    if (sequence < newest_sequence_) return;
    if (candidates_.size() == max_candidates)
      candidates_.erase(std::ranges::min_element(candidates_, {}, &Candidate::sequence));
    candidate = candidates_.insert(candidates_.end(), {datagram.path, random_token()});
  }
  candidate->sequence = std::max(candidate->sequence, sequence);
  candidate->credit += datagram.bytes.size();
}

void PathValidator::handle_response(Token token) {
  const auto candidate = std::ranges::find(candidates_, token, &Candidate::token);
  if (candidate == candidates_.end()) return;
  if (candidate->sequence >= proven_sequence_) {
    proven_ = candidate->path;
    proven_sequence_ = candidate->sequence;
  }
  candidates_.erase(candidate);
}

std::optional<PathValidator::Token> PathValidator::poll_challenge(const UdpPath& path,
                                                                  std::size_t size, Instant now) {
  const auto candidate = std::ranges::find(candidates_, path, &Candidate::path);
  if (candidate == candidates_.end() || candidate->sequence < proven_sequence_ ||
      now < candidate->next_challenge || !spend(path, size))
    return std::nullopt;
  candidate->next_challenge = now + challenge_interval;
  return candidate->token;
}

bool PathValidator::spend(const UdpPath& path, std::size_t size) {
  const auto candidate = std::ranges::find(candidates_, path, &Candidate::path);
  if (candidate == candidates_.end() || candidate->credit < size) return false;
  candidate->credit -= size;
  return true;
}

const UdpPath* PathValidator::newest_candidate() const {
  const auto candidate = std::ranges::find(candidates_, newest_sequence_, &Candidate::sequence);
  return candidate == candidates_.end() ? nullptr : &candidate->path;
}

}  // namespace plait::broker::server

#include "overlay/waiting_room.hpp"

#include <doctest/doctest.h>

namespace plait::overlay {

TEST_CASE("the host with the most handshakes loses its oldest first") {
  WaitingRoom room;
  room.enter(ConnectionId{1}, "[::1]:1");
  room.enter(ConnectionId{2}, "127.0.0.2:1");
  room.enter(ConnectionId{3}, "127.0.0.2:2");
  CHECK(room.first_to_go() == ConnectionId{2});
  room.leave(ConnectionId{2}, "127.0.0.2:1");
  room.leave(ConnectionId{2}, "127.0.0.2:1");
  CHECK(room.size() == 2);
  CHECK(room.first_to_go() == ConnectionId{1});
}

}  // namespace plait::overlay

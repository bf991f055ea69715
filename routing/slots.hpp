// A vector that grows without moving what it holds, for what there may be millions of.
#pragma once

#include <boost/container/deque.hpp>
#include <boost/container/options.hpp>

namespace plait::routing {

template <class Item>
using Slots =
    boost::container::deque<Item, void,
                            boost::container::deque_options_t<boost::container::block_size<64>>>;

}  // namespace plait::routing

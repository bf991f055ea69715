// The names that occur in a message, and how near one name is to another.
#pragma once

#include <vector>

#include "protocol/expression/evaluation/fields.hpp"

namespace plait::routing {

/// Only such a name is worth suggesting.
bool is_short_name(const protocol::Field& name);

/// The attributes and the paths in the payload, outer ones first, up to a few hundred short ones.
/// An array's first item stands for all. `fields` has the message loaded.
std::vector<protocol::Field> names_in(const protocol::MessageView& message,
                                      protocol::FieldReader& fields);

/// An edit distance that ignores letter case. A name in another object is one edit further away,
/// and of two equally near names the one with the same letters wins.
std::size_t name_distance(const protocol::Field& wanted, const protocol::Field& name);

}  // namespace plait::routing

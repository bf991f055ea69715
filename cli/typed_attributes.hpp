// Attributes as they are typed on a command line. The results borrow the text that they came from.
#pragma once

#include <vector>

#include <plait/message.hpp>

#include "cli/arguments.hpp"

namespace plait::cli {

inline constexpr Option attr_option{
    .name = "attr",
    .value = "NAME=VALUE",
    .help = "An attribute: a number, true, false or text. Can be repeated",
    .repeats = true};
inline constexpr Option text_attr_option{.name = "text-attr",
                                         .value = "NAME=VALUE",
                                         .help = "An attribute that is text, whatever it spells",
                                         .repeats = true};

/// A boolean or a number only if it prints back as it was typed, so 007 and 1.10 are text.
AttributeValue typed_value(std::string_view text);

/// Those of --attr, typed, then those of --text-attr. Throws InputError.
std::vector<Attribute> attributes_from(const Arguments& arguments);

}  // namespace plait::cli

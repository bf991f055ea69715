// A broker's settings file, which docs/settings.md describes. Whatever is wrong with one is an
// InputError of one line: FILE:LINE, the cause and, where there is one, a suggestion.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/node_options.hpp"
#include "overlay/effects.hpp"

namespace plait::config {

inline constexpr std::size_t max_settings_size = 1 * MiB;
inline constexpr std::size_t max_peers = 1000;

struct Settings {
  NodeOptions node;
  /// Where clients and other brokers connect. Port 0 is any free port.
  std::optional<protocol::Address> native = protocol::Address{"127.0.0.1", 7400};
  overlay::Severity log_level = overlay::Severity::info;
  /// Keys that are valid but have no effect in this version.
  std::vector<std::string> unused;
};

/// For a broker without a file: alone on loopback, waiting for nobody.
Settings standalone_settings();

/// `source` names the text in errors.
Settings parse_settings(std::string_view text, std::string_view source);
Settings load_settings(const std::filesystem::path& file);

}  // namespace plait::config

// Passwords as the settings hold them: `scrypt:N:r:p:SALT:KEY`, the last two in hexadecimal.
// Hashing and verifying take about 40 ms and 16 MiB, so keep them off the broker's main thread.
#pragma once

#include <string>
#include <string_view>

namespace plait::broker {

/// With a new random salt.
std::string hash_password(std::string_view password);

/// Takes the same time whatever the password gets right. `hash` has passed check_password_hash.
bool verify_password(std::string_view password, std::string_view hash);

/// Throws InputError, which never repeats the text: it may be a password, put there by mistake.
void check_password_hash(std::string_view hash);

}  // namespace plait::broker

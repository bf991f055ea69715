#pragma once

/// Prints a filtered message that has been through the broker, and two mistakes that never get
/// there.
void round_trip(const char* broker);
